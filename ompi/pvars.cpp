#include "ompi/pvars.h"

#include <utility>

namespace peerscope {
namespace {

// MPI_T holds one lock around all its calls, so this needs none.
mca_base_pvar_handle_t* newest_handle = nullptr;
opal_construct_t own_constructor = nullptr;

void construct_handle(opal_object_t* handle) {
    own_constructor(handle);
    newest_handle = reinterpret_cast<mca_base_pvar_handle_t*>(handle);
}

void watch_new_handles() {
    opal_class_t& handles = mca_base_pvar_handle_t_class;
    if (handles.cls_construct == construct_handle) return;
    own_constructor = std::exchange(handles.cls_construct, construct_handle);
    handles.cls_initialized = 0;  // makes Open MPI gather the class's constructors again
}

}  // namespace

mca_base_pvar_handle_t& handle_being_bound() { return *newest_handle; }

int refuse_binding() {
    // Open MPI destroys the handle, and crashes taking it off a list that it is not on yet.
    mca_base_pvar_handle_t& handle = handle_being_bound();
    opal_list_append(&handle.pvar->bound_handles, &handle.list2);
    handle.obj_handle = nullptr;
    return OMPI_ERR_BAD_PARAM;
}

// No pvar has the flag that ties it to its component, because Open MPI closes our pml component as
// soon as it has chosen the real one.
void register_pvars() {
    watch_new_handles();
    register_count_pvars();
    register_flush_pvar();
    register_service_pvar();
    register_time_pvars();
}

}  // namespace peerscope
