// Starts a new phase after every so many calls of one routine.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_phase_every();

}  // namespace peerscope::shim
