// The PML component. It never offers a module of its own. Open MPI closes it after choosing the
// real PML, and that is when it wraps the functions that matter.
#include "ompi/components.h"
#include "ompi/modex.h"
#include "ompi/monitor.h"
#include "ompi/patches.h"
#include "ompi/rank_time.h"
#include "pml_monitoring/pml.h"

namespace peerscope {

mca_pml_base_module_t next_pml;

namespace {

int add_comm(Comm comm) {
    // Open MPI has chosen how to do partitioned sends by now, and nobody has made one yet.
    wrap_partitioned_sends();
    if (is_exchanged_before(comm)) after_exchange();
    const int status = next_pml.pml_add_comm(comm);
    if (status == OMPI_SUCCESS) start_monitoring(comm);
    return status;
}

int del_comm(Comm comm) {
    stop_monitoring(comm);
    return next_pml.pml_del_comm(comm);
}

void unwrap_pml() {
    finish_monitor();
    mca_pml = next_pml;
}

int wrap_chosen_pml() {
    if (!pml_is_chosen() || !start_monitor()) return OMPI_SUCCESS;
    next_pml = mca_pml;
    call_before_pml_finalize<unwrap_pml>();
    mca_pml.pml_add_comm = add_comm;
    mca_pml.pml_del_comm = del_comm;
    if (is_timing()) wrap_timed_calls();
    wrap_sends();
    wrap_persistent_calls();
    return OMPI_SUCCESS;
}

constexpr mca_pml_base_component_t describe() {
    mca_pml_base_component_t component{};
    component.pmlm_version = describe_component(pml_interface, component_name);
    component.pmlm_version.mca_close_component = wrap_chosen_pml;
    return component;
}

}  // namespace

mca_pml_base_component_t pml_component = describe();

}  // namespace peerscope
