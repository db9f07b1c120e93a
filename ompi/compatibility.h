// We reach into Open MPI's private structures, so it must be the very one that we were built for.
#pragma once

namespace peerscope {

// If it is not, one process of the job says so.
bool check_compatibility();

// Whether the MPI routines were found. If not, it says so: all messages would pass for internal.
bool check_bindings();

}  // namespace peerscope
