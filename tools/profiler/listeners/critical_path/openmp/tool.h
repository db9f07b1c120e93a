// Follows OpenMP for the critical path, through OMPT. The runtime finds the tool by itself.
#pragma once

namespace peerscope::shim::critical {

// Whether a runtime has reported a parallel region.
bool follows_openmp();

// Says so if the process has an OpenMP runtime that could not be followed.
void add_openmp_caveat();

}  // namespace peerscope::shim::critical
