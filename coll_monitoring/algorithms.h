// Which component and algorithm serve each call of a collective.
//
// The algorithms that coll/tuned and coll/basic choose among are functions of libmpi, and each has
// a stand-in here. A call is counted as served like the last of its size on that communicator. The
// stand-in only compares, and corrects that if need be. An algorithm may hand a call on to another,
// so the last one counts.
#pragma once

#include "coll_monitoring/hooks.h"
#include "common/ledger/shared_time.h"

namespace peerscope {

// After the components have been opened.
void watch_algorithms();

// For a call that the thread's timer has just been opened for.
void note_served(Hooks& hooks, Slot& slot, const mca_coll_base_module_t* module, Bytes bytes);

inline ThreadTime::Served& served_in(Timer& timer, Serving serving) {
    return *reinterpret_cast<ThreadTime::Served*>(reinterpret_cast<char*>(&timer.unserved) +
                                                  serving.offset);
}

}  // namespace peerscope
