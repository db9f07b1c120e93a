#include "ompi/watch.h"

#include "ompi/monitor.h"

namespace peerscope {
namespace {

Mutex registry_mutex;  // taken before the ledger's
HashMap<Comm, Watch*>* registry = nullptr;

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

void describe(Watch& watch, Comm comm) {
    ledger().describe(watch.account, name_of(comm), watch.library_own || watch.is_muted);
}

void identify(void* communicator, CommunicatorInfo& info) {
    const auto* comm = static_cast<Comm>(communicator);
    std::strncpy(info.name.data(), name_of(comm), info.name.size() - 1);
    info.handle = reinterpret_cast<std::uintptr_t>(comm);
    info.fortran_handle = comm->c_f_to_c_index;
}

void let_go(Watch& watch, Comm comm, bool freed) {
    ledger().follow(watch.account, nullptr, nullptr);
    describe(watch, comm);
    ledger().drop_routes(watch.account, comm);
    watch.freed = freed;
    release(watch);
}

Watch* find_registered(Comm comm) {
    const Lock lock(registry_mutex);
    Watch** watch = registry == nullptr ? nullptr : registry->find(comm);
    return watch == nullptr ? nullptr : *watch;
}

}  // namespace

void start_watching(Comm comm) {
    Account* account = open_account(comm);
    if (account == nullptr) return;
    // From the progress engine comes the result of an MPI_Comm_idup, whatever call is around it.
    const Caller caller = walk_stack();
    const Family made_by = caller.in_progress ? Family::constructor : caller.family;
    const Cause inside = caller.in_progress ? no_cause : this_thread.cause();
    const bool library_own =
        caller.in_progress
            ? partitioned == Partitioned::setting_up
            : !OMPI_COMM_IS_INTRINSIC(comm) &&
                  (inside != no_cause || made_by == Family::window || made_by == Family::file);
    auto* watch = create<Watch>(*account, made_by, inside == muted, library_own);
    if (watch == nullptr) return;
    describe(*watch, comm);
    ledger().follow(*account, identify, comm);

    const Lock lock(registry_mutex);
    if (registry == nullptr) registry = create<HashMap<Comm, Watch*>>();
    if (registry == nullptr || !registry->set(comm, watch)) release(*watch);
}

void stop_watching(Comm comm) {
    const Lock lock(registry_mutex);
    Watch** watch = registry == nullptr ? nullptr : registry->find(comm);
    if (watch == nullptr) return;
    const bool finalizing = ompi_mpi_state >= OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
    let_go(**watch, comm, !finalizing && !OMPI_COMM_IS_INTRINSIC(comm));
    registry->erase(comm);
}

void stop_watching_all() {
    const Lock lock(registry_mutex);
    if (registry == nullptr) return;
    registry->for_each([](Comm comm, Watch* watch) { let_go(*watch, comm, false); });
    *registry = {};
}

Watch* watch_of(Comm comm) {
    if (comm == nullptr) return nullptr;
    const RouteKey key{comm, 0, nobody};
    if (const Route* route = this_thread.routes.find(key))
        return static_cast<Watch*>(route->payload);
    Watch* watch = find_registered(comm);
    if (watch == nullptr) return nullptr;
    if (Route* route = add_route(watch->account, key, {Kind::uncounted, no_cause, nobody})) {
        route->payload = watch;
    }
    return watch;
}

Watch& hold(Watch& watch) {
    ++watch.holders;
    return watch;
}

void release(Watch& watch) {
    if (--watch.holders > 0) return;
    ledger().close(&watch.account, watch.freed);
    destroy(&watch);
}

void refresh_names() {
    const Lock lock(registry_mutex);
    if (registry != nullptr)
        registry->for_each([](Comm comm, Watch* watch) { describe(*watch, comm); });
}

Cause cause_of(const Caller& caller, const Watch& watch) {
    if (caller.deferred()) {
        if (partitioned == Partitioned::setting_up) return other_causes.partitioned_set_up;
        return watch.made_by == Family::file ? other_causes.nonblocking_io
                                             : other_causes.deferred_set_up;
    }
    if (this_thread.context != 0) return this_thread.cause();
    return caller.routine != no_cause ? caller.routine : other_causes.unknown;
}

}  // namespace peerscope
