// The trace: when each call and message happened, and how the ranks' clocks differ.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_trace();

}  // namespace peerscope::shim
