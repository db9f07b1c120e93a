// The shim's own use of MPI, which no matrix shows. A feature that talks to other ranks first asks
// all_ranks_have().
#pragma once

#include "tools/profiler/intercept/library.h"

namespace peerscope::shim {

// While one exists, the calling thread's traffic is not counted, and a communicator that it makes
// is never counted.
class Muted {
public:
    Muted();
    Muted(const Muted&) = delete;
    Muted& operator=(const Muted&) = delete;
    ~Muted();
};

// The shim's copy of MPI_COMM_WORLD, whose errors return; or MPI_COMM_NULL. The first call is
// collective.
MPI_Comm own_communicator();

// Collective.
bool holds_on_any_rank(bool condition);

// Collective. Whether on any rank, calls that communicate go to another wrapper than the shim's.
bool any_rank_has_own_wrappers();

// Who uses that communicator for point-to-point messages.
enum OwnTag : int { clock_sync_tag, clock_rounds_tag, critical_path_tag, heat_maps_tag };

// Runs a step inside MPI_Finalize, where it is safe to wait for other ranks. Call it from
// Listener::start. Steps run in the reverse order of these calls.
void run_in_finalize(void (*step)());

// Joins Open MPI's progress engine. The callback returns 0.
void call_in_each_poll(int (*callback)());

// An attribute key that is not copied, and calls `deleted` when its communicator is freed.
int new_attribute_key(MPI_Comm_delete_attr_function* deleted);

}  // namespace peerscope::shim
