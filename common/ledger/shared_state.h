// What a rank leaves in its ledger for the collector, besides counts. Most of it comes from the
// profiler shim, which goes on writing to it in place.
#pragma once

#include <array>
#include <cstdint>

#include "spec/generated/stored.h"

namespace peerscope {

enum class StateKind : std::uint32_t {
    facts,     // of the rank's snapshots
    profiler,  // a ProfilerState, then a RoutineMeaning for each routine
    thread,    // begins with a SharedCall
    times,     // of the first thread in one phase: a SharedTimes for each routine, then their owner
    // These are the components': see shared_time.h.
    rank_time,
    thread_time,
    set_up,  // more facts, for the totals alone
    // These are the profiler's again.
    further_times,   // as `times`, of another thread
    times_left_out,  // empty: some times are in private memory
    phase,           // a SharedPhase, then its name
};

constexpr std::int32_t no_routine = -1;

struct ProfilerState {
    // One moment on both clocks. Ticks are the processor's counter, or else nanoseconds too.
    std::int64_t ticks;
    std::int64_t monotonic_nanoseconds;
    std::int32_t ticks_are_counter;
    std::int32_t times_are_partial;
    // MPI_Finalize and MPI_Abort end the recording, so no thread shows them.
    std::int64_t ending_since;
    std::int32_t ending_routine;
    std::int32_t routine_count;
};

using RoutineName = std::array<char, 40>;

struct RoutineMeaning {
    // As plain numbers, to combine. All but `inside` are of a routine, and not of one call.
    enum Flag : std::uint32_t {
        inside = static_cast<std::uint32_t>(stored::CallFlag::inside),
        has_peer = static_cast<std::uint32_t>(stored::CallFlag::has_peer),
        has_tag = static_cast<std::uint32_t>(stored::CallFlag::has_tag),
        has_communicator = static_cast<std::uint32_t>(stored::CallFlag::has_communicator),
        sends = static_cast<std::uint32_t>(stored::CallFlag::sends),
        receives = static_cast<std::uint32_t>(stored::CallFlag::receives),
        collective = static_cast<std::uint32_t>(stored::CallFlag::collective),
        waits = static_cast<std::uint32_t>(stored::CallFlag::waits),
    };

    RoutineName name;
    std::uint32_t flags;
};

// The shim checks its own structs against these.
struct SharedCall {
    std::uint16_t routine;
    std::uint8_t language;
    std::uint8_t inside;
    std::int32_t peer;
    std::int32_t tag;
    std::uint64_t handle;
    std::int64_t since;
};

struct SharedTimes {
    std::uint64_t calls;
    std::int64_t total;
    std::int64_t shortest;
    std::int64_t longest;
    std::uint64_t bytes;
};

struct SharedTimesOwner {
    std::uint32_t phase;
    std::uint32_t thread;  // counts the blocks of that kind
};

struct SharedPhase {
    static constexpr std::uint64_t stopped = 0;  // the id of the time that is not recorded

    std::uint64_t id;
    std::uint64_t visits;
    std::int64_t elapsed;  // in ticks, without the present visit
    std::int64_t since;    // when that began; 0 if the rank is in another phase
};

}  // namespace peerscope
