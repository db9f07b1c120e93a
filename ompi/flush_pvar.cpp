// pml_monitoring_flush: stopping a handle ends a phase, under the name last written to it.
#include "ompi/components.h"
#include "ompi/monitor.h"
#include "ompi/parameters.h"
#include "ompi/pvars.h"

namespace peerscope {
namespace {

struct Flush {
    bool named = false;
    Text name{};
};

int live_handles = 0;

int bind(int* count) {
    auto* flush = create<Flush>();
    if (flush == nullptr) return refuse_binding();
    handle_being_bound().obj_handle = flush;
    // A further handle must not take traffic away from the phase under way.
    if (live_handles++ == 0 && is_monitoring()) ledger().flush(nullptr);
    // Open MPI copies this many bytes from each name written, however short the name is.
    *count = 0;
    return OMPI_SUCCESS;
}

int notify(mca_base_pvar_t* /*pvar*/, mca_base_pvar_event_t event, void* object, int* count) {
    if (event == MCA_BASE_PVAR_HANDLE_BIND) return bind(count);
    auto* flush = static_cast<Flush*>(object);
    if (flush == nullptr) return OMPI_SUCCESS;
    if (event == MCA_BASE_PVAR_HANDLE_START) {
        if (parameters.enable == off) return OMPI_ERR_NOT_AVAILABLE;
        cancel_final_prof();
    } else if (event == MCA_BASE_PVAR_HANDLE_STOP) {
        flush_phase(flush->named ? flush->name.c_str() : nullptr);
    } else {
        --live_handles;
        destroy(flush);
    }
    return OMPI_SUCCESS;
}

int set(mca_base_pvar_t* /*pvar*/, const void* name, void* object) {
    *static_cast<Flush*>(object) = {true,
                                    Text(name == nullptr ? "" : static_cast<const char*>(name))};
    return OMPI_SUCCESS;
}

int get(const mca_base_pvar_t* /*pvar*/, void* /*no_values*/, void* /*object*/) {
    return OMPI_SUCCESS;
}

}  // namespace

void register_flush_pvar() {
    mca_base_pvar_register(
        "ompi", "pml", component_name, "flush",
        "Marks phases: start a handle and write a NAME to it, and stopping it writes the traffic "
        "since the last flush to NAME.<rank>.prof",
        OPAL_INFO_LVL_1, MPI_T_PVAR_CLASS_GENERIC, MCA_BASE_VAR_TYPE_STRING, nullptr,
        MPI_T_BIND_NO_OBJECT, mca_base_pvar_flag_t{}, get, set, notify, nullptr);
}

}  // namespace peerscope
