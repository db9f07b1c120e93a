// What goes through PMIx: short texts in the data that Open MPI's ranks exchange during MPI_Init,
// and the request to abort.
#pragma once

#include "common/base/text.h"
#include "ompi/openmpi.h"

extern "C" {
#include <ompi/runtime/params.h>
#include <opal/runtime/opal_progress.h>
}

namespace peerscope {

// Before the exchange.
bool publish(const char* key, const char* text);

// After it. Empty if the text has not arrived: this never waits, and asks no other node.
Text published_by_rank_0(const char* key);

// False if the site lets ranks fetch each other's data only when they need it.
bool exchange_reaches_all();

// Whether it has ended when this communicator is made. One in the background, the default of Open
// MPI 6, ends only with MPI_Init.
bool is_exchanged_before(Comm comm);

// Calls function(true) before the launcher hears of MPI_Abort or a fatal error, and function(false)
// afterwards if it was neither.
void watch_for_abort(void (*function)(bool));

}  // namespace peerscope
