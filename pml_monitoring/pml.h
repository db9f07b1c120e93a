// What the files of the PML component share.
#pragma once

#include "ompi/monitored_comm.h"

namespace peerscope {

// The PML that Open MPI chose.
extern mca_pml_base_module_t next_pml;

// Whose message this is.
struct Origin {
    Kind kind;  // user, internal or uncounted
    Cause cause;
    bool lasting;  // the same for every message from this site, in this context, on this
                   // communicator
};
Origin origin_of(Site site, MonitoredComm& monitored, int tag);

// Each puts its wrappers in place.
void wrap_timed_calls();  // first, so that the others lie on top
void wrap_sends();
void wrap_persistent_calls();
void wrap_partitioned_sends();

// Under some PMLs a send blocks without polling, so it must leave the name of its routine.
inline CallWord blocking_send(Site site) {
    return word_of(TimeKind::send, CallWord::envelope, code_at(site).routine);
}

// Counts a message that the first probe of the thread's routes did not find.
void count_send(Site site, Comm comm, int peer, int tag, Bytes bytes);

// Makes each start of a request count as one user message.
void count_at_each_start(Request request, MonitoredComm& monitored, int peer, Bytes bytes);

}  // namespace peerscope
