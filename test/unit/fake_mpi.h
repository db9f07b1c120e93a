// Stands in for the MPI library, and for the parts of the shim that need a job. The shim reaches
// MPI through a table of functions, so its own code runs unchanged on what is put there.
#pragma once

#include <vector>

#include "tools/profiler/intercept/routine.h"

namespace peerscope::shim::fake {

using Group = std::vector<int>;  // of world ranks

struct Comm {
    Group members;
    Group remote;        // empty unless it is an intercommunicator
    int out_degree = 0;  // of its distributed graph
};

inline MPI_Comm handle_of(Comm& comm) { return reinterpret_cast<MPI_Comm>(&comm); }
inline MPI_Group handle_of(Group& group) { return reinterpret_cast<MPI_Group>(&group); }
inline MPI_Datatype type_of_size(const MPI_Count& size) {
    return reinterpret_cast<MPI_Datatype>(const_cast<MPI_Count*>(&size));
}

// Starts a job afresh, with no messages in flight and no gaps noted.
void start_job(int ranks);

// All that follows happens on this rank.
void act_as(int rank);

// What clock_partners() says from now on.
void share_clock_among(const Group& ranks);

// Messages keep their order, and each arrives after about so many polls in vain.
void delay_messages(unsigned mean_polls);

// As MPI_Comm_free: runs the callback of the shim's attribute, if that is set.
void free_comm(Comm& comm);

int messages_sent();
int gaps_noted();

}  // namespace peerscope::shim::fake
