// The critical path, the efficiencies and who waits for whom. See docs/waits.md.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

// Whether a setting asks for it. The OpenMP runtime may want to know before MPI starts.
bool wants_critical_path();

Listener* make_critical_path();

// This one needs no start(). The calling thread has been at work since `when`.
Listener* start_critical_path_without_mpi(Nanoseconds when);

}  // namespace peerscope::shim
