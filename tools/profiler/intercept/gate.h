// What a wrapper needs to know to pass a call on: which paths it may take, and where they end.
#pragma once

#include <atomic>

#include "tools/profiler/intercept/routine.h"

namespace peerscope::shim {

// Each flag is 0 or 1, and 1 only while MPI is running. It is raised after a call on a slower path
// has shown that it may be.
struct Gate {
    std::atomic<std::uint8_t> fast;      // no listener wants the routine
    std::atomic<std::uint8_t> by_site;   // only one does that counts by call site
    std::atomic<std::uint8_t> observed;  // the other fields are set, and stay
    void* next;                          // the function that the wrapper forwards to
    void* observed_path;
};

inline std::array<std::array<Gate, routine_count>, language_count> gates PEERSCOPE_HIDDEN;

PEERSCOPE_INLINE Gate& gate_of(Routine routine, Language language) {
    return gates[static_cast<std::size_t>(language)][index_of(routine)];
}

// What a wrapper leaves for the slower paths. They get the arguments untouched, so that it can jump
// to them.
struct Diverted {
    const void* site;
    Routine routine;
    Language language;
};
extern PEERSCOPE_THREAD_LOCAL Diverted diverted PEERSCOPE_HIDDEN;

}  // namespace peerscope::shim
