#include "ompi/monitored_comm.h"

#include "ompi/comm_name.h"
#include "ompi/monitor.h"

namespace peerscope {
namespace {

Mutex registry_mutex;  // taken before the ledger's
HashMap<Comm, MonitoredComm*>* registry = nullptr;

Group members_of(ompi_group_t* group, GroupBuilder& builder) {
    const auto own_job = ompi_proc_local()->super.proc_name.jobid;
    for (int position = 0; position < group->grp_proc_count; ++position) {
        const opal_process_name_t name = ompi_group_get_proc_name(group, position);
        builder.add(name.jobid == own_job ? static_cast<WorldRank>(name.vpid) : foreign);
    }
    return builder.finish();
}

Account* open_account(Comm comm) {
    GroupBuilder local;
    GroupBuilder remote;
    return ledger().open(
        members_of(comm->c_local_group, local),
        OMPI_COMM_IS_INTER(comm) ? members_of(comm->c_remote_group, remote) : Group{},
        ompi_comm_rank(comm));
}

void describe(MonitoredComm& monitored, Comm comm) {
    ledger().describe(monitored.account, name_in_every_mode(comm).data(),
                      monitored.library_own || monitored.is_muted);
}

void identify(void* communicator, CommunicatorInfo& info) {
    const auto* comm = static_cast<Comm>(communicator);
    info.name = name_in_every_mode(comm);
    info.handle = reinterpret_cast<std::uintptr_t>(comm);
    info.fortran_handle = comm->c_f_to_c_index;
}

void let_go(MonitoredComm& monitored, Comm comm, bool freed) {
    ledger().follow(monitored.account, nullptr, nullptr);
    describe(monitored, comm);
    ledger().drop_routes(monitored.account, comm);
    monitored.freed = freed;
    release(monitored);
}

MonitoredComm* find_registered(Comm comm) {
    const Lock lock(registry_mutex);
    MonitoredComm** monitored = registry == nullptr ? nullptr : registry->find(comm);
    return monitored == nullptr ? nullptr : *monitored;
}

}  // namespace

void start_monitoring(Comm comm) {
    Account* account = open_account(comm);
    if (account == nullptr) return;
    // From the progress engine comes the result of an MPI_Comm_idup, whatever call is around it.
    const Reach reach = this_thread.context != 0 ? Reach::file_routine : Reach::nearest_routine;
    const Caller caller = walk_stack(PEERSCOPE_SITE(), reach);
    const Purpose made_by = caller.in_progress ? Purpose::constructor : caller.purpose;
    const Cause inside = caller.in_progress ? no_cause : this_thread.cause();
    const bool library_own =
        caller.in_progress
            ? partitioned == Partitioned::setting_up
            : !OMPI_COMM_IS_INTRINSIC(comm) &&
                  (inside != no_cause || made_by == Purpose::window || made_by == Purpose::file);
    auto* monitored = create<MonitoredComm>(*account, made_by, inside == muted, library_own);
    if (monitored == nullptr) return;
    describe(*monitored, comm);
    if (monitored->is_muted) note_profilers_communicator(comm);
    ledger().follow(*account, identify, comm);

    const Lock lock(registry_mutex);
    if (registry == nullptr) registry = create<HashMap<Comm, MonitoredComm*>>();
    if (registry == nullptr || !registry->set(comm, monitored)) release(*monitored);
}

void stop_monitoring(Comm comm) {
    const Lock lock(registry_mutex);
    MonitoredComm** monitored = registry == nullptr ? nullptr : registry->find(comm);
    if (monitored == nullptr) return;
    const bool finalizing = ompi_mpi_state >= OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
    let_go(**monitored, comm, !finalizing && !OMPI_COMM_IS_INTRINSIC(comm));
    registry->erase(comm);
}

void stop_monitoring_all() {
    const Lock lock(registry_mutex);
    if (registry == nullptr) return;
    registry->for_each(
        [](Comm comm, MonitoredComm* monitored) { let_go(*monitored, comm, false); });
    *registry = {};
}

MonitoredComm* introduce_to_thread(Comm comm) {
    const RouteKey key{comm, 0, nobody};
    MonitoredComm* monitored = find_registered(comm);
    if (monitored == nullptr) return nullptr;
    if (Route* route = add_route(monitored->account, key, {Kind::uncounted, no_cause, nobody})) {
        route->payload = monitored;
    }
    return monitored;
}

MonitoredComm& hold(MonitoredComm& monitored) {
    ++monitored.holders;
    return monitored;
}

void release(MonitoredComm& monitored) {
    if (--monitored.holders > 0) return;
    ledger().close(&monitored.account, monitored.freed);
    destroy(&monitored);
}

void refresh_names() {
    const Lock lock(registry_mutex);
    if (registry != nullptr)
        registry->for_each([](Comm comm, MonitoredComm* monitored) { describe(*monitored, comm); });
}

}  // namespace peerscope
