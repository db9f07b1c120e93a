// The listeners that are on in this process, and the events that they cause for each other.
#pragma once

#include "common/base/immortal.h"
#include "tools/profiler/listeners/listener.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {

// It changes only inside MPI_Init.
Vector<Listener*>& listeners();

// Takes a listener's own work, which has just ended, out of the elapsed time, or out of the length
// of MPI_Init or MPI_Finalize.
void set_aside(Ticks duration);

// Tells the listeners, unless MPI has not started yet: then it waits for that.
void announce(const LifecycleEvent& event);

// For the dispatcher: MPI_Init or MPI_Finalize begins, and ends. The first sets Stage::running.
void begin_step(Nanoseconds when);
void end_init();
void end_finalize();

}  // namespace peerscope::shim
