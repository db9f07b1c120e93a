// Turns calls into records. Requests are stored by handle and followed only when the trace is read,
// so a call takes no lock and looks nothing up.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim::trace {

Handler handler_for(const RoutineInfo& routine);
ObservedPaths own_paths_for(Routine routine);

}  // namespace peerscope::shim::trace
