// The monitoring_*.mat files of Open MPI's own shim, from the components' performance variables.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_heat_maps();

}  // namespace peerscope::shim
