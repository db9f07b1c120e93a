// A rank's time and use of the machine, as sections of its snapshot. The rank makes them at its
// end, and the collector while it runs or after its death.
#pragma once

#include "common/format/snapshot_writer.h"
#include "common/ledger/shared_time.h"

namespace peerscope {

struct TimeState {
    const RankTime* rank = nullptr;     // null if nothing is timed
    Vector<const ThreadTime*> threads;  // the first started MPI
    Text set_up;                        // facts
};

// A thread's time in one activity, or in all, up to `now`.
ThreadTime::Spent spent_on(const ThreadTime& thread, Activity activity, const Sampled& sampled,
                           Nanoseconds now);
Nanoseconds time_in_mpi(const ThreadTime& thread, const Sampled& sampled, Nanoseconds now);

// For how long a rank has been stopped, if it still is or was when it died. Its sampler is stopped
// with it, and can tell only afterwards.
Nanoseconds present_stop(const RankTime& rank, const UsageLog& seen, Nanoseconds now);

// `counts` has the names of the collectives.
void add_time(Extras& extras, const TimeState& state, const UsageLog& seen, const Snapshot& counts);

}  // namespace peerscope
