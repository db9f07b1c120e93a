// We reach into Open MPI's private structures, so it must be the very one that we were built for.
#pragma once

namespace peerscope {

// If it is not, one process of the job says so.
bool check_compatibility();

}  // namespace peerscope
