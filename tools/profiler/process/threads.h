// What each thread that calls MPI keeps for itself, so that a call takes no lock.
#pragma once

#include <limits>

#include "common/base/vector.h"
#include "tools/profiler/intercept/arguments.h"
#include "tools/profiler/process/clock.h"

namespace peerscope::shim {

// The call that a thread is in, or was last in. Every wrapper keeps it up to date with plain
// stores, and it means the same to another process that can read it.
struct CurrentCall {
    Routine routine;
    Language language;
    bool inside;
    // These three are stale unless the routine has such a role.
    std::int32_t peer;  // the source, or else the destination, target or root: a rank in `handle`
    std::int32_t tag;   // the receive tag, or else the send tag
    std::uint64_t handle;  // the communicator, or else the window: C's pointer or Fortran's integer
    Ticks since;           // moved on by the length of any call nested in this one
};

struct Tally {
    std::uint64_t calls = 0;
    Ticks total = 0;
    Ticks shortest = std::numeric_limits<Ticks>::max();
    Ticks longest = 0;
    Bytes bytes = 0;

    [[gnu::always_inline]] void add(Ticks duration) {
        ++calls;
        total += duration;
        if (__builtin_expect(static_cast<long>(duration < shortest), 0) != 0) shortest = duration;
        if (__builtin_expect(static_cast<long>(duration > longest), 0) != 0) longest = duration;
    }

    void merge(const Tally& other) {
        calls += other.calls;
        total += other.total;
        shortest = std::min(shortest, other.shortest);
        longest = std::max(longest, other.longest);
        bytes += other.bytes;
    }

    // A stored row that begins with a tally.
    template <typename Row, typename... Fields>
    [[nodiscard]] Row row(const TickRate& rate, Fields... others) const {
        return {calls,
                rate.nanoseconds(total),
                rate.nanoseconds(shortest),
                rate.nanoseconds(longest),
                bytes,
                others...};
    }
};

using Tallies = std::array<Tally, routine_count>;

// Phases are numbered in the order in which they first begin.
using PhaseId = std::uint32_t;
constexpr PhaseId stopped_phase = 0;  // takes the calls made while recording is stopped
constexpr PhaseId outside_phases = 1;

struct Communicator;

// The tally of a call site that the thread has used lately.
struct RecentSite {
    std::uint64_t key;
    Tally* tally;

    // Addresses of code leave the upper bits free.
    static std::uint64_t key_of(const void* site, Routine routine) {
        return reinterpret_cast<std::uintptr_t>(site) ^ std::uint64_t{index_of(routine)} << 52U;
    }
};

class RecentSites {
public:
    RecentSite& slot_of(const void* site) {
        return slots_[reinterpret_cast<std::uintptr_t>(site) % slots_.size()];
    }

private:
    std::array<RecentSite, 2048> slots_{};
};

struct Thread {
    CurrentCall current;
    std::atomic<Tallies*> tallies;  // of the current phase

    // The intracommunicator whose size the fast path knows, as in CurrentCall::handle.
    std::atomic<std::uint64_t> sized_comm;
    int comm_size;

    // Kept here across the call, which is cheaper than saving a register.
    Bytes bytes;
    const void* status;
    Tally* site_tally;
    MPI_Status spare_status;

    RecentSites* sites;  // null unless call sites are counted

    // Those that it used last, each held.
    std::array<Communicator*, 8> communicators;

    // The stack frame of the application's outermost call, unless that is on the fast path.
    const void* frame;

    // From 0, which started MPI. A new thread takes over the record of one that has ended.
    std::uint32_t number;
    bool knows_a_size;
    Vector<Tallies*>* tallies_by_phase;  // null for a phase that ended before the thread began
    Thread* next;
    Thread* next_spare;
    Thread* next_knowing_a_size;
};

constexpr std::uint64_t no_comm = std::numeric_limits<std::uint64_t>::max();

// Until a thread has a record, this points to one that is always inside a call. That sends it down
// the general path without a test for null.
extern PEERSCOPE_THREAD_LOCAL Thread* this_thread PEERSCOPE_HIDDEN;

bool has_record();

// The calling thread's record, made if need be; null if memory ran out.
Thread* own_thread();

// Whether a second thread has called MPI while the first was alive.
inline std::atomic<bool> has_several_threads PEERSCOPE_HIDDEN{false};

// Lets the thread's fast path use this size, until any communicator is freed.
void learn_size(Thread& thread, std::uint64_t comm, int size);
void forget_sizes();

// Makes all threads count into this phase.
void switch_threads_to(PhaseId phase);

// Calls visit(thread, context) for each record. No phase can begin meanwhile.
void for_each_thread(void (*visit)(Thread&, void*), void* context);

template <typename Visit>
void for_each_thread(Visit visit) {
    for_each_thread([](Thread& thread, void* self) { (*static_cast<Visit*>(self))(thread); },
                    &visit);
}

// Starts a thread of the shim's own, which takes none of the application's signals. Returns an
// errno value.
int start_background_thread(void* (*run)(void*), void* argument);

}  // namespace peerscope::shim
