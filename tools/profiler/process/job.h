// This process's part in the job.
#pragma once

#include "common/base/clock.h"
#include "common/ledger/service.h"
#include "tools/profiler/process/messages.h"
#include "tools/profiler/process/threads.h"

namespace peerscope::shim {

struct Job {
    int rank;
    int ranks;
    Nanoseconds started;     // since 1970
    const char* folder;      // this launch's folder in the run folder
    bool on_its_own;         // nobody named a run folder: the shim was just preloaded or linked
    const Service* service;  // null without the components
    pid_t process;           // a forked child is not part of the job
};

enum class Stage { before, starting, running, finalizing, finalized };

// Only dispatch/lifetime.cpp changes these two.
inline Job the_job PEERSCOPE_HIDDEN;
inline std::atomic<Stage> stage PEERSCOPE_HIDDEN{Stage::before};

// Valid from Listener::start on.
inline const Job& job() { return the_job; }

// From the end of MPI_Init to the start of MPI_Finalize.
inline bool is_running() { return stage.load(std::memory_order_acquire) == Stage::running; }

// Whether the calling thread is doing MPI's work, as far as the shim can tell.
inline bool is_inside_mpi() {
    if (stage == Stage::starting || stage == Stage::finalizing) return true;
    return has_record() && this_thread->current.inside;
}

}  // namespace peerscope::shim
