// Lets this rank's counts outlive it: they lie in shared memory, which the node's collector reads.
#pragma once

#include "common/ledger/ledger.h"
#include "common/ledger/shared_time.h"
#include "ompi/results.h"

namespace peerscope {

// The process's one ledger, in shared memory if the run is stored; null if memory ran out.
Ledger* create_ledger(const Results& results);

void join_collector(const Results& results);

// Unless the final snapshot was `stored`, the collector stores it.
void leave_collector(bool stored);

bool has_started_collector();

// All zeros if there is no collector.
UsageLog usage_seen_by_collector();

}  // namespace peerscope
