// The life of a rank's timing: it counts from the end of MPI_Init to the start of MPI_Finalize, or
// with sessions alone, for as long as the monitor runs.
#pragma once

#include "common/collector/time_sections.h"
#include "common/ledger/stopwatch.h"

namespace peerscope {

namespace rank_time {
inline bool wraps = false;
inline Stopwatch::Settings settings{};
inline std::atomic<Nanoseconds> next_look_for_transports{INT64_MAX};
void look_for_transports(Nanoseconds now);
}  // namespace rank_time

// Whether calls get the wrappers that time them. It does not change while MPI runs.
inline bool is_timing() { return rank_time::wraps; }
inline const Stopwatch::Settings& timing_settings() { return rank_time::settings; }

void start_timing();
void note_set_up();     // at the end of MPI_Init
void restart_timing();  // from then on, forgetting what was before
void stop_timing();     // at MPI_Finalize
void finish_timing();   // when the PML closes

// Gives the calling thread a stopwatch until it exits. Null if timing has stopped or memory ran
// out.
Stopwatch* lend_stopwatch();

// Open MPI connects to a peer at its first message, so this looks again whenever the run has
// doubled.
inline void look_for_transports(Nanoseconds now) {
    if (unlikely(now >= rank_time::next_look_for_transports.load(std::memory_order_relaxed))) {
        rank_time::look_for_transports(now);
    }
}

// The blocks stay, and their threads go on writing to them.
TimeState time_state();

}  // namespace peerscope
