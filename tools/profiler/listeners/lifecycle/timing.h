// Prints and stores the events in the life of a process.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_timing();

}  // namespace peerscope::shim
