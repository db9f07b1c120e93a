// What a rank leaves in its ledger for the collector, besides counts. Most of it comes from the
// profiler shim, which goes on writing to it in place.
#pragma once

#include <array>
#include <cstdint>

namespace peerscope {

enum class ParcelKind : std::uint32_t {
    facts,     // of the rank's snapshots
    profiler,  // a ProfilerState, then a RoutineMeaning for each routine
    thread,    // begins with a SharedCall
    times,     // of the first thread in one phase: a SharedTally for each routine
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
    // The values are those of the run folder.
    enum Flag : std::uint32_t {
        inside = 1,  // of a call, not of a routine
        has_peer = 2,
        has_tag = 4,
        has_communicator = 8,
        sends = 16,       // blocks until its peer receives
        receives = 32,    // blocks until its peer sends
        collective = 64,  // blocks until other members call it
        waits = 128,      // blocks on requests
    };

    RoutineName name;
    std::uint32_t flags;
};

// The shim's CurrentCall and Tally, which it checks against these.
struct SharedCall {
    std::uint16_t routine;
    std::uint8_t language;
    std::uint8_t inside;
    std::int32_t peer;
    std::int32_t tag;
    std::uint64_t handle;
    std::int64_t since;
};

struct SharedTally {
    std::uint64_t calls;
    std::int64_t total;
    std::array<std::int64_t, 3> others;
};

}  // namespace peerscope
