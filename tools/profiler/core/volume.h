// The bytes that the profile charges a call with.
#pragma once

#include "tools/profiler/core/call.h"

namespace peerscope::shim {

// For a call that has succeeded.
Bytes volume_of(const Call& call);

// How many edges leave this rank in the communicator's topology, MPI_PROC_NULL included.
int outgoing_edges(MPI_Comm comm);

}  // namespace peerscope::shim
