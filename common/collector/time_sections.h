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
ThreadTime::Spent spent_on(const ThreadTime& thread, Activity activity, Nanoseconds now);
Nanoseconds time_in_mpi(const ThreadTime& thread, Nanoseconds now);

// `counts` has the names of the collectives.
void add_time(Extras& extras, const TimeState& state, const UsageLog& log, const Snapshot& counts);

}  // namespace peerscope
