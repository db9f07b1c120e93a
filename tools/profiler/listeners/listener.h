// The event interface. Each feature of the shim is one listener, in a folder of its own, and has
// one line in dispatch/lifetime.cpp.
//
// Events come in this order; those in brackets any number of times, and from any thread:
//
//   make, start, [handlers, phase_changed, comment, mark], stop, save, [mark]
//
// A process that aborts, or exits without MPI_Finalize, gets no stop, and its last events come
// inside run_while_ending(): they may allocate and lock only through common/base. A listener may
// call PMPI from start to stop, but must not communicate in save. It is never destroyed.
#pragma once

#include "tools/profiler/mpi/call.h"
#include "tools/profiler/process/record.h"

namespace peerscope::shim {

using stored::Event;

struct LifecycleEvent {
    Event what;
    Nanoseconds start;  // on monotonic_clock()
    Nanoseconds end;    // the same, for an event that does not last
    const char* file;   // the checkpoint file that was timed, or null
};

// Entry points of one routine's observed path.
struct ObservedPaths {
    void* c;
    void* fortran;
};

class Listener {
public:
    // Asked before MPI_Init. If any listener says yes, Ticks are nanoseconds of CLOCK_MONOTONIC
    // throughout, and every call takes the observed path.
    [[nodiscard]] virtual bool needs_monotonic_clock() const { return false; }

    // Asked before MPI_Init. A listener that talks to other ranks returns one line here: its name,
    // and any setting that they must share. In start() it then asks all_ranks_have() that line.
    [[nodiscard]] virtual const char* feature() const { return nullptr; }

    // MPI has started, and job() is valid. Returning false ends this listener's events. One that
    // needs more of the MPI model calls follow_communicators() or follow_requests() here.
    virtual bool start() { return true; }

    // Asked once for each routine, after start(). The handler gets every call, even while recording
    // is stopped: see is_recording(). Those of earlier listeners enclose those of later ones.
    // Routines without any take the fast path. MPI_Init, MPI_Finalize and MPI_Abort never come.
    [[nodiscard]] virtual Handler handler_for(const RoutineInfo& /*routine*/) const {
        return nullptr;
    }

    // The routine's observed path with that handler compiled into it: see paths_of(). It is taken
    // if no other listener wants the routine, and threads may not call MPI at the same time.
    [[nodiscard]] virtual ObservedPaths own_paths_for(Routine /*routine*/) const { return {}; }

    // If so, and no other listener wants a call, the fast path may add it to a tally in
    // Thread::sites and skip the handler.
    [[nodiscard]] virtual bool counts_by_site() const { return false; }

    // A phase began or ended, or MPI_Pcontrol stopped or restarted recording: then `phase` or the
    // one before is stopped_phase. Comes once after start() too. No other change happens meanwhile.
    virtual void phase_changed(PhaseId /*phase*/, Ticks /*when*/) {}

    virtual void comment(const char* /*text*/, Ticks /*when*/) {}

    // The calling thread has just spent this long on peerscope's own work: see set_aside().
    virtual void time_set_aside(Ticks /*duration*/) {}

    // When the event is over. Suspend and resume come from a thread that must not call MPI.
    virtual void mark(const LifecycleEvent& /*event*/) {}

    // MPI_Finalize was called at `when`, and MPI still works. All ranks come here unless they fail.
    virtual void stop(Ticks /*when*/) {}

    // Adds the listener's sections to this rank's record. It comes a second time if MPI_Finalize is
    // called while the process exits; readers take the last record that has the section.
    virtual void save(Record& /*record*/) {}

protected:
    ~Listener() = default;
};

}  // namespace peerscope::shim
