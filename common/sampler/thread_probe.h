// What the kernel shows of one thread to another. Nothing here disturbs the
// thread, allocates, or passes through a function that a tool may stand in for.
#pragma once

#include "common/ledger/shared_time.h"

namespace peerscope {

enum class Doing : std::uint8_t {
    running,  // or ready to
    on_file,  // blocked on a file or a device
    napping,  // for a set time
    asleep,   // blocked on anything else
    unknown,
};

// Most kernels count these by charging each tick of their clock to the thread that it interrupts.
struct Ticks {
    Nanoseconds all;
    Nanoseconds in_kernel;
};

// Since the thread began. Any may be `hidden`.
struct ThreadTotals {
    Nanoseconds ran;
    Nanoseconds queued;
    Ticks ticks;
    std::int64_t io_calls;
    std::int64_t io_bytes;
    std::int64_t faults;
    std::int64_t processor;  // the one that it was last on
};

// Gives the calling thread descriptors of its own, and none to begin with. The application then
// cannot close them, run out for them, or find their numbers taken. False if the system refuses.
bool take_own_descriptors();

// Since Linux 6.12 a waking thread displaces a running one at once only if it asks for shorter
// time slices. Otherwise it would see a rank mostly where that gives up its processor.
void ask_for_short_slices();

// 1 if other processes of the user may look into this one.
std::uint32_t dumpable_flag();

// A thread's file in /proc. Its reads are added to `own`.
class ThreadFile {
public:
    // Nothing is opened for process 0.
    ThreadFile(ProcNumbers thread, const char* name, OwnUse& own);
    ThreadFile(const ThreadFile&) = delete;
    ThreadFile& operator=(const ThreadFile&) = delete;
    ~ThreadFile();

    [[nodiscard]] KernelFile read() const;

private:
    int file_ = -1;
    OwnUse& own_;
};

// From the thread's file `syscall`.
Doing doing_in(const KernelFile& file, ProcNumbers thread);

class ThreadProbe {
public:
    // `id` is the thread's own number for itself.
    ThreadProbe(ProcNumbers thread, int id, OwnUse& own);

    [[nodiscard]] Doing doing() const { return doing_in(call_.read(), thread_); }
    [[nodiscard]] Nanoseconds ran() const;
    [[nodiscard]] Ticks ticks() const;
    [[nodiscard]] ThreadTotals totals() const;

private:
    ProcNumbers thread_;
    int id_;
    ThreadFile call_;
    ThreadFile scheduling_;
    ThreadFile stat_;
    ThreadFile io_;
};

}  // namespace peerscope
