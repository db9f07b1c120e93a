// One row for each call of the chosen routines, up to a limit.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_call_log();

}  // namespace peerscope::shim
