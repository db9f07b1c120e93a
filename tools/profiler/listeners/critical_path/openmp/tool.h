// Follows OpenMP for the critical path, through OMPT. The runtime finds the tool by itself.
#pragma once

namespace peerscope::shim::critical {

// Has a runtime call the function when it takes the tool, or calls it now if one has.
void when_openmp_starts(void (*function)());

// Whether a runtime has reported a parallel region.
bool follows_openmp();

// Says so if the process has an OpenMP runtime that could not be followed.
void add_openmp_caveat();

}  // namespace peerscope::shim::critical
