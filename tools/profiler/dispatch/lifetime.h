// The routines that start, end and steer MPI, and so the shim.
#pragma once

#include "tools/profiler/intercept/arguments.h"

namespace peerscope::shim {

void before_control_call(const Arguments& call);
void after_control_call(const Arguments& call, int error);

}  // namespace peerscope::shim
