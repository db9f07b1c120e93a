// Phases, and whether recording is on. Both hold for the whole process, whichever thread sets them.
//
// The current phase is named by its path, such as "solve/halo". Each moment and each message
// belongs to exactly one path.
#pragma once

#include "common/base/text.h"
#include "tools/profiler/process/threads.h"

namespace peerscope::shim {

// Further paths all count as one, to bound the memory.
constexpr PhaseId phase_limit = 1000;

void begin_phase(const char* name);
void end_phase();

// Sets the part of the path that stands before the application's own phases.
void set_outermost_phase(const char* name);

// stopped_phase while recording is stopped.
inline std::atomic<PhaseId> current_phase PEERSCOPE_HIDDEN{stopped_phase};

void set_recording(bool recording);
inline bool is_recording() {
    return current_phase.load(std::memory_order_relaxed) != stopped_phase;
}

// Empty for outside_phases. The text stays valid.
const char* phase_name(PhaseId phase);

// For the dispatcher: phases take effect between these two, though they may be marked earlier.
void start_phases();
void stop_phases();

// Until MPI starts, this hears of each mark in place of the listeners.
inline void (*early_observer)(PhaseId) PEERSCOPE_HIDDEN = nullptr;

}  // namespace peerscope::shim
