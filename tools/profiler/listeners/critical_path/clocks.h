// The clocks of all threads, and the process's account of them by phase.
//
// They work before MPI_Init, because OpenMP may start first, but stand still until a phase begins.
#pragma once

#include "tools/profiler/listeners/critical_path/processor_watch.h"
#include "tools/profiler/listeners/critical_path/thread_clock.h"
#include "tools/profiler/process/record.h"
#include "tools/profiler/process/threads.h"

namespace peerscope::shim::critical {

// A thread's unbroken series of tests or probes that have found nothing yet.
struct Polling {
    Nanoseconds began;
    Nanoseconds in_mpi;
};

struct CallSite {
    const void* address;
    Routine routine;
};

// So often at most, a thread notes which code it runs and whether it has waited for a processor.
constexpr Nanoseconds beat = 500'000;

struct ThreadState {
    ThreadClock* clock;
    int busy_depth;
    Polling polling;
    CallSite last_call;
    Nanoseconds next_beat;
    Nanoseconds discounted;  // from the useful time, since the last beat
    ProcessorWatch watch;
};
extern PEERSCOPE_THREAD_LOCAL ThreadState own_state PEERSCOPE_HIDDEN;

// It has been in `activity` since then, or else from now on.
ThreadClock* start_own_clock(Activity activity, Nanoseconds since = never);

// The calling thread's clock, which starts in `activity` if it is new. Null if memory ran out.
PEERSCOPE_INLINE ThreadClock* own_clock(Activity activity = Activity::useful) {
    return PEERSCOPE_LIKELY(own_state.clock != nullptr) ? own_state.clock
                                                        : start_own_clock(activity);
}

// Takes the calling thread's waiting for a processor out of its useful time. Call it before the
// clock turns, if the last time was a beat ago.
inline void discount_processor_wait(ThreadClock& clock, Nanoseconds when) {
    own_state.discounted += clock.discount(own_state.watch.look(when), when);
}

PEERSCOPE_INLINE void discount_if_due(ThreadClock& clock, Nanoseconds when) {
    if (when - own_state.watch.looked_at() >= beat) discount_processor_wait(clock, when);
}

// Marks the calling thread as holding our locks, which a signal handler or callback must not want.
class Busy {
public:
    PEERSCOPE_INLINE Busy() { change(+1); }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    PEERSCOPE_INLINE ~Busy() { change(-1); }

    static bool already() { return own_state.busy_depth > 0; }

private:
    PEERSCOPE_INLINE static void change(int step) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        own_state.busy_depth += step;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
};

inline std::atomic<bool> clocks_are_running PEERSCOPE_HIDDEN{false};

// Sets all clocks to 0 at `when`, and stops them. Paths that were reached before no longer count,
// and this number tells them apart.
void start_clocks(bool skip_serial_regions, Nanoseconds when);
inline std::atomic<int> clock_starts PEERSCOPE_HIDDEN{0};

void count_into(PhaseId phase, Nanoseconds when);

// Takes the time that another listener has just spent out of the elapsed time.
void shorten_phase(Nanoseconds duration);

// +1 and -1 around each parallel region.
void count_parallel_regions(int change);

// Returns the longest path that ends in this process.
Path save_clocks(Record& record);

}  // namespace peerscope::shim::critical
