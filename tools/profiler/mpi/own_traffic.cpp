#include "tools/profiler/mpi/own_traffic.h"

#include "common/base/immortal.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

MPI_Comm own = nullptr;
Immortal<Vector<void (*)()>> last_steps;

// Unlike MPI_Comm_dup, this runs none of the application's attribute callbacks. Unlike
// MPI_Comm_create, it does not start coll/libnbc, which would slow every later poll.
MPI_Comm copy_of_world() {
    const Muted muted;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    if (PMPI_Comm_group(MPI_COMM_WORLD, &group) != MPI_SUCCESS) return MPI_COMM_NULL;
    const int error = PMPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &copy);
    PMPI_Group_free(&group);
    if (error != MPI_SUCCESS) return MPI_COMM_NULL;
    PMPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    return copy;
}

int run_last_steps(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
    while (!last_steps->empty()) last_steps->pop_back()();
    const Muted muted;
    if (own != nullptr && own != MPI_COMM_NULL) PMPI_Comm_free(&own);
    return MPI_SUCCESS;
}

}  // namespace

Muted::Muted() {
    if (job().service != nullptr) job().service->mute(true);
}

Muted::~Muted() {
    if (job().service != nullptr) job().service->mute(false);
}

MPI_Comm own_communicator() {
    if (own == nullptr) own = copy_of_world();
    return own;
}

bool holds_on_any_rank(bool condition) {
    const Muted muted;
    int any = condition ? 1 : 0;
    PMPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, own_communicator());
    return any != 0;
}

bool any_rank_has_own_wrappers() {
    static const bool has_them = holds_on_any_rank(
        std::any_of(routine_table.begin(), routine_table.end(), [](const RoutineInfo& info) {
            return info.family != Family::other && info.family < Family::file &&
                   info.fortran_error != absent && has_earlier_wrapper(routine_of(info));
        }));
    return has_them;
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first. The application's
// callbacks may send what another rank still waits for, so we must not wait for it any earlier.
void run_in_finalize(void (*step)()) {
    if (last_steps->empty()) {
        int key = new_attribute_key(run_last_steps);
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
        PMPI_Comm_free_keyval(&key);
    }
    last_steps->push_back(step);
}

void call_in_each_poll(int (*callback)()) {
    void* add = find_symbol("opal_progress_register");
    if (add != nullptr) reinterpret_cast<int (*)(int (*)())>(add)(callback);
}

int new_attribute_key(MPI_Comm_delete_attr_function* deleted) {
    const auto never_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) {
        *copied = 0;
        return int{MPI_SUCCESS};
    };
    int key = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(never_copy, deleted, &key, nullptr);
    return key;
}

}  // namespace peerscope::shim
