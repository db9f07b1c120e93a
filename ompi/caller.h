// Finds out which MPI routine a call into a component comes from.
//
// Tags cannot tell: the library sends with the user's own tags, and ROMIO calls MPI_Isend itself.
// The stack can. Only the library's own frames are read: the application's may have no unwind
// tables, or lie on a stack of its own making.
#pragma once

#include "ompi/code.h"

namespace peerscope {

struct alignas(8) Caller {
    Cause routine = no_cause;  // the one that the application called, or "unknown"
    Purpose purpose = Purpose::none;
    bool direct = false;        // that routine itself made the call
    bool in_progress = false;   // the call comes from the progress engine
    bool constructing = false;  // the thread is waiting for a new communicator
    bool wrapped = false;       // the nearest routine is waiting for a wrapper to return

    // The routine is only lending its thread to work that an earlier call began.
    [[nodiscard]] bool deferred() const { return in_progress && !constructing; }
};

void start_identifying_callers();

// How far out to look. Only ROMIO calls MPI routines from within the library.
enum class Reach : std::uint8_t { nearest_routine, file_routine };

// `site` is the calling wrapper's return address, under which the answer is kept.
Caller walk_stack(Site site, Reach reach);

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
