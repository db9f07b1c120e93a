// The MPI_T performance variables.
#pragma once

#include "ompi/openmpi.h"

namespace peerscope {

void register_pvars();

// The parts of register_pvars().
void register_count_pvars();
void register_flush_pvar();
void register_service_pvar();
void register_time_pvars();

// Open MPI gives a pvar's callbacks the bound object, never the handle. During a BIND event this is
// the handle being made. Whatever is stored in its obj_handle comes back as the object in later
// callbacks, which gives each handle a state of its own.
mca_base_pvar_handle_t& handle_being_bound();

// The result of a BIND event that fails.
int refuse_binding();

}  // namespace peerscope
