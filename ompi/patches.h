// Changes to Open MPI's structures that go beyond putting a wrapper into a table of functions.
// docs/internals.md lists every structure that peerscope patches.
#pragma once

#include <cstdlib>
#include <utility>

#include "common/base/memory.h"
#include "ompi/openmpi.h"

namespace peerscope {

// Makes a communicator's table of collectives the first member, `table`, of a larger struct, whose
// other members are left unset. Null if memory ran out; the table is then as it was.
template <typename Extended>
Extended* extend_collective_table(Comm comm) {
    static_assert(offsetof(Extended, table) == 0);
    // Open MPI has just made the table with calloc, and will free() it.
    auto* extended = static_cast<Extended*>(checked(std::realloc(comm->c_coll, sizeof(Extended))));
    if (extended != nullptr) comm->c_coll = &extended->table;
    return extended;
}

inline bool pml_is_chosen() { return mca_pml_base_selected_component.pmlm_finalize != nullptr; }

// Has Open MPI call `Before` just before it finalizes the chosen PML, once.
template <void (*Before)()>
void call_before_pml_finalize() {
    static mca_pml_base_component_finalize_fn_t own = nullptr;
    own = std::exchange(mca_pml_base_selected_component.pmlm_finalize, [] {
        Before();
        mca_pml_base_selected_component.pmlm_finalize = own;
        return own();
    });
}

}  // namespace peerscope
