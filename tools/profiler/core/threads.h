// What each thread that calls MPI keeps for itself, so that a call takes no lock.
#pragma once

#include <limits>

#include "common/base/vector.h"
#include "tools/profiler/core/clock.h"
#include "tools/profiler/core/routine.h"

namespace peerscope::shim {

using Bytes = std::uint64_t;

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
};

using Tallies = std::array<Tally, routine_count>;

// Phases are numbered in the order in which they first begin.
using PhaseId = std::uint32_t;
constexpr PhaseId stopped_phase = 0;  // takes the calls made while recording is stopped
constexpr PhaseId outside_phases = 1;

struct Thread {
    CurrentCall current;
    std::atomic<Tallies*> tallies;  // of the current phase

    // The intracommunicator whose size the fast path knows, as in CurrentCall::handle.
    std::atomic<std::uint64_t> sized_comm;
    Bytes comm_size;

    // Kept here across the call, which is cheaper than saving a register.
    Bytes bytes;
    const void* status;
    MPI_Status spare_status;

    // From 0, which started MPI. A new thread takes over the record of one that has ended.
    std::uint32_t number;
    bool in_use;
    Vector<Tallies*>* tallies_by_phase;  // null for a phase that ended before the thread began
    Thread* next;
};

constexpr std::uint64_t no_comm = std::numeric_limits<std::uint64_t>::max();

// Until a thread has a record, this points to one that is always inside a call. That sends it down
// the general path without a test for null.
extern __thread Thread* this_thread
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

// The calling thread's record, made if need be; null if memory ran out.
Thread* own_thread();

// Makes all threads count into this phase.
void switch_threads_to(PhaseId phase);

// Calls visit(thread, context) for each record. No phase can begin meanwhile.
void for_each_thread(void (*visit)(Thread&, void*), void* context);

template <typename Visit>
void for_each_thread(Visit visit) {
    for_each_thread([](Thread& thread, void* self) { (*static_cast<Visit*>(self))(thread); },
                    &visit);
}

}  // namespace peerscope::shim
