// What the profiler's state blocks tell of a rank: the call that each thread is in, and its time in
// MPI.
#pragma once

#include "common/collector/watched_rank.h"

namespace peerscope {

// The records of the calls section; none without the profiler. Adds the fact `in_mpi`.
Text last_calls(Reading& reading);

// The same from the components, which know the calls that last or that a rank died in, and the
// requests that those wait for. Calls that `extras` has already are the profiler's, and stay.
void add_long_calls(Extras& extras, const Reading& reading, const UsageLog& seen, bool has_ended);

// For a rank that is aborting the job, unless the profiler has noted its calls.
void add_abort(Extras& extras);

}  // namespace peerscope
