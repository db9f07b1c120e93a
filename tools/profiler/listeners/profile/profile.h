// The time profile. The wrappers themselves count the calls; this times the phases, keeps the
// comments and stores it all.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_profile();

}  // namespace peerscope::shim
