// When the trace compares the ranks' clocks. Fitting offset and drift is left to the reader.
#pragma once

#include "tools/profiler/mpi/call.h"

namespace peerscope::shim::trace {

// Collective: the first round, which is taken to have begun at `began`. The last one follows
// inside MPI_Finalize.
void start_clock_rounds(Nanoseconds began);

// Whether the routine can make all ranks wait for each other. A round after such a call adds no
// wait that the application did not have.
bool may_end_with_round(const RoutineInfo& routine);

// After each call of such a routine that has made its members wait. True if it took time.
bool compare_clocks_if_due(const Communicator* communicator, Nanoseconds took);

// Adds a caveat if a round has been due and could not be had.
void note_missed_rounds();

}  // namespace peerscope::shim::trace
