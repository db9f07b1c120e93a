// Brings a finished job's record together when its nodes share no file system.
//
// Rank 0 names its node file in the data that ranks exchange at start-up. A rank that cannot see
// that file sends its snapshots to rank 0 in MPI_Finalize. Rank 0 appends them as they come, while
// it waits in Open MPI's last barrier, so it need not know who sends and holds one piece at a time.
#pragma once

#include "ompi/results.h"

namespace peerscope {

// At rank 0, once its node file exists, and before Open MPI's exchange.
void offer_to_gather(const Results& results);

// At the end of MPI_Init. `last_frames` gives what the rank has yet to store.
void prepare_to_gather(const Results& results, Text (*last_frames)());

void stop_gathering();

}  // namespace peerscope
