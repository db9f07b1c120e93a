// How long this rank has waited, by rank waited for, routine and call site.
#pragma once

#include "tools/profiler/mpi/call.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {

// Charges the part of the call that came before an event on `rank`. Needs the ModelLock.
void add_wait(const Call& call, Nanoseconds awaited, WorldRank rank);

// The same for a test or probe, with the polling before it.
void add_poll(const Call& call, Nanoseconds awaited, WorldRank rank);

void save_waits(Record& record);

}  // namespace peerscope::shim::critical
