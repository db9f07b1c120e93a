// What the files of the one-sided component share.
#pragma once

#include "ompi/monitored_comm.h"

namespace peerscope {

struct Window {
    MonitoredComm& monitored;     // of the communicator on which it was made
    ompi_osc_base_module_t next;  // the chosen module's own functions
};

// Every wrapped window has one. After a thread's first use of a window this takes no lock.
Window& window_of(ompi_win_t* win);

// Puts the counting wrappers into a window's module.
void wrap_operations(ompi_osc_base_module_t& module);
// Likewise those that time its synchronisation.
void wrap_synchronisation(ompi_osc_base_module_t& module);

}  // namespace peerscope
