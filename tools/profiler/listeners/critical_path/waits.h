// How long this rank has waited, by rank waited for, routine and call site.
#pragma once

#include "tools/profiler/listeners/critical_path/clocks.h"
#include "tools/profiler/mpi/call.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {

// Charges and returns the part of the call that came before an event on `rank`. Needs the
// ModelLock.
Nanoseconds add_wait(const Call& call, Nanoseconds awaited, WorldRank rank);

// The same for a test or probe, with the polling before it.
Nanoseconds add_poll(const Call& call, Nanoseconds awaited, WorldRank rank);

inline Nanoseconds polling_since(const Call& call) {
    return own_state.polling.in_mpi != 0 ? own_state.polling.began : call.start;
}

void save_waits(Record& record);

}  // namespace peerscope::shim::critical
