// Finds out which MPI routine a call into a component comes from.
//
// Tags cannot tell: the library sends with the user's own tags, and ROMIO calls MPI_Isend itself.
// The stack can. Walking it takes microseconds, so the answer is kept in a route wherever it cannot
// change, which leaves the walk to first calls, communicator set-up and MPI-IO.
#pragma once

#include "ompi/thread.h"

namespace peerscope {

// What an MPI routine is for, as far as that decides whose a message is.
enum class Purpose : std::uint8_t { none, send, constructor, window, file, other };

struct Caller {
    Cause routine = no_cause;  // the one that the application called, if any is on the stack
    Purpose purpose = Purpose::none;
    bool direct = false;        // that routine itself made the call
    bool in_progress = false;   // the call comes from the progress engine
    bool constructing = false;  // the thread is waiting for a new communicator

    // The routine is only lending its thread to work that an earlier call began.
    [[nodiscard]] bool deferred() const { return in_progress && !constructing; }
};

void start_identifying_callers();

// `site` is the calling wrapper's return address.
Caller caller_of(Site site);

// The same, from the stack alone.
Caller walk_stack();

// Whether the site is inside one of the MPI routines themselves.
bool is_in_binding(Site site);

// Causes that are not routines.
struct OtherCauses {
    Cause emulation;
    Cause unidentified_nonblocking;
    Cause partitioned_set_up;
    Cause nonblocking_io;
    Cause deferred_set_up;
    Cause unknown;
};
extern OtherCauses other_causes;

}  // namespace peerscope
