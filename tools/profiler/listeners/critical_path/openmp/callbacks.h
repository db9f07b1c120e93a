// What the OpenMP runtime's events do to the clocks.
#pragma once

#include <omp-tools.h>

namespace peerscope::shim::critical {

// False if the runtime will not report all that is needed.
bool register_callbacks(ompt_set_callback_t set_callback);

bool saw_parallel_region();

}  // namespace peerscope::shim::critical
