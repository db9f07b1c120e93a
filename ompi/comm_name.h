// Open MPI names a communicator by its number: the lowest that is free. The profiler's own takes
// one, which would move all later ones up, so that a job's names differed from mode to mode.
#pragma once

#include "common/ledger/blocks.h"
#include "ompi/openmpi.h"

namespace peerscope {

using CommName = decltype(CommunicatorInfo::name);

void note_profilers_communicator(Comm comm);

// The name that the communicator would have without the profiler.
CommName name_in_every_mode(const ompi_communicator_t* comm);

}  // namespace peerscope
