// This process's part in the job: its start and end, and what listeners share.
#pragma once

#include "common/ledger/service.h"
#include "tools/profiler/core/listener.h"
#include "tools/profiler/process/messages.h"

namespace peerscope::shim {

struct Job {
    int rank;
    int ranks;
    Nanoseconds started;     // since 1970
    const char* folder;      // this launch's folder in the run folder
    bool on_its_own;         // nobody named a run folder: the shim was just preloaded or linked
    const Service* service;  // null without the components
};

// Valid from Listener::start on.
const Job& job();

// From the end of MPI_Init to the start of MPI_Finalize. MPI_T is initialised meanwhile.
bool is_running();

// Whether the calling thread is doing MPI's work, as far as the shim can tell.
bool is_inside_mpi();

// While one exists, the calling thread's traffic is not counted, and a communicator that it makes
// is never counted.
class Muted {
public:
    Muted();
    Muted(const Muted&) = delete;
    Muted& operator=(const Muted&) = delete;
    ~Muted();
};

// A new copy of an intracommunicator whose traffic is never counted, and whose errors return; or
// MPI_COMM_NULL. It runs none of the application's attribute callbacks. This is collective, so ask
// all_ranks_have() first.
MPI_Comm private_copy_of(MPI_Comm comm);

// Takes a listener's own work, which has just ended, out of the elapsed time, or out of the length
// of MPI_Init or MPI_Finalize. Within Listener::before, also use Call::exclude.
void set_aside(Ticks duration);

// Tells the listeners, unless MPI has not started yet: then it waits for that.
void announce(const LifecycleEvent& event);

// For the wrappers.
void before_init();
void after_init();
void before_session();
void before_finalize();
void after_finalize();
void before_abort();

}  // namespace peerscope::shim
