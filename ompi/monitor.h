// The monitor's life in one process: it starts when Open MPI has chosen its PML, and writes its
// results when MPI ends. With MPI sessions that can happen several times; the counts go on.
#pragma once

#include "common/ledger/ledger.h"

namespace peerscope {

// False if monitoring is off. Then nothing may be wrapped.
bool start_monitor();
// Once the ranks have exchanged their addresses. Later calls do nothing.
void after_exchange();
// At the end of MPI_Init, which MPI sessions never reach.
void after_world_init();
void finish_monitor();
bool is_monitoring();

// The process's ledger, from the first start until it exits.
Ledger& ledger();

// Ends a phase of the flush pvar, and writes NAME.<rank>.prof. A null name means the prefix.
void flush_phase(const char* name);

// Leaves all .prof output to flush_phase().
void cancel_final_prof();

// Ends a phase of the profiler's.
void cut_profiler_phase(const char* name, Recording recording);

// Null if the run is not being stored.
const char* job_folder();

}  // namespace peerscope
