// What the shim shows to the node's collector, for `peerscope postmortem` and `peerscope top`, and
// for the time profile of a rank that is killed. It lives in the components' shared memory, or in
// private memory if they have none.
#pragma once

#include "common/ledger/shared_state.h"
#include "tools/profiler/process/threads.h"

namespace peerscope::shim {

// After MPI_Init, before any thread has a record.
void share_routines();

// Notes that MPI_Finalize or MPI_Abort begins.
void share_ending(Routine routine);

// Never to be destroyed; null if memory ran out. The callers take turns.
Thread* create_shared_thread();
Tallies* create_tallies_of(const Thread& thread, PhaseId phase);
SharedPhase* create_shared_phase(PhaseId phase, const char* name);

}  // namespace peerscope::shim
