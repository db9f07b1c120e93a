// Turns MPI calls into the steps of operations. Both functions need Post::mutex.
#pragma once

#include "tools/profiler/listeners/critical_path/operation.h"

namespace peerscope::shim::critical {

void enter_call(const Call& call, Visit& visit);

// Leaves in visit.arrived what the call has depended on.
void leave_call(const Call& call, Visit& visit);

}  // namespace peerscope::shim::critical
