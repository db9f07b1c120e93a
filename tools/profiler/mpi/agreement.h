// Whether all ranks of the job have a feature. A rank without the shim would never answer a
// message, so the question goes through PMIx, along with what MPI_Init exchanges anyway.
#pragma once

namespace peerscope::shim {

// Before MPI_Init: a line that other ranks can ask about.
void offer_feature(const char* line);

// In Listener::start, on every rank that offered the line: they wait for each other, and get the
// same answer. On a no it adds a caveat that says that `what` stays off.
bool all_ranks_have(const char* line, const char* what);

}  // namespace peerscope::shim
