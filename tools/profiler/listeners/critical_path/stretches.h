// A stretch is the code between two MPI calls of a thread. Their times are sampled: each beat of a
// steady clock goes to the stretch that it falls in, so a call between two beats only compares.
#pragma once

#include "tools/profiler/listeners/critical_path/clocks.h"

namespace peerscope::shim::critical {

// The calling thread's first stretch begins.
void begin_stretches(const CallSite& after, Nanoseconds when);

// For the first call after a beat, before the thread's clock turns to MPI.
void end_stretch(ThreadClock& clock, const CallSite& before, Nanoseconds when);

// For beats that fell in MPI, or while the clocks were stopped.
void skip_beats(ThreadClock& clock, Nanoseconds when);

void save_stretches(Record& record);

}  // namespace peerscope::shim::critical
