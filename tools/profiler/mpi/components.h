// The shim's link to the components that count traffic.
#pragma once

#include "tools/profiler/process/job.h"

namespace peerscope::shim {

// Before Open MPI reads its parameters: switches the components on and names a run folder, unless
// the user has done so.
void prepare_environment();

// After MPI_Init: fills in the job's service and folder.
void connect_to_components(Job& job);

}  // namespace peerscope::shim
