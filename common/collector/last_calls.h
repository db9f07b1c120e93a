// What the profiler's state blocks tell of a rank: the call that each thread is in, and its time in
// MPI.
#pragma once

#include "common/collector/watched_rank.h"

namespace peerscope {

// The records of the calls section; none without the profiler. Adds the fact `in_mpi`.
Text last_calls(Reading& reading);

}  // namespace peerscope
