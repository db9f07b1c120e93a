// The life of a rank's timing: it counts from the end of MPI_Init to the start of MPI_Finalize, or
// with sessions alone, for as long as the monitor runs.
#pragma once

#include "common/collector/time_sections.h"

namespace peerscope {

// As early in MPI_Init as any component runs.
void note_entry();
void note_io_component(const char* name);
ServedKeys& served_keys();  // only while timing

namespace rank_time {
inline bool wraps = false;
inline std::atomic<Nanoseconds> next_look_for_transports{INT64_MAX};
void look_for_transports(Nanoseconds now);
}  // namespace rank_time

// Whether calls get the wrappers that time them. It does not change while MPI runs.
inline bool is_timing() { return rank_time::wraps; }

void start_timing();
void note_set_up();     // at the end of MPI_Init
void restart_timing();  // from then on, forgetting what was before
void stop_timing();     // at MPI_Finalize
void finish_timing();   // when the PML closes

// Somebody reads the times while the job runs, and may want them of a short stretch.
void time_finely();

// Runs a write that is not the application's.
void write_own(std::size_t bytes, void (*write)(void*), void* context);

// Gives the calling thread a timer until it exits; or if it is not to be timed, `never_outside`.
void lend_timer();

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
