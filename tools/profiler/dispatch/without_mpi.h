// The life cycle of an OpenMP program that never starts MPI, which is a job of one rank.
//
// No process knows at first whether it is one. So any that may be is measured from its start, and
// the result is stored only if it exits after a parallel region and without MPI_Init.
#pragma once

namespace peerscope::shim {

// At the exit of a process that has not called MPI_Init.
void end_without_mpi();

}  // namespace peerscope::shim
