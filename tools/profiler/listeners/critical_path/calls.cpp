#include "tools/profiler/listeners/critical_path/calls.h"

#include "common/base/immortal.h"
#include "tools/profiler/listeners/critical_path/gaps.h"

namespace peerscope::shim::critical {
namespace {

Immortal<HashMap<MPI_Request, Operation*>> by_request;
Immortal<Visit> no_visit;

bool is_one_of(const Call& call, std::initializer_list<Routine> routines) {
    return std::find(routines.begin(), routines.end(), call.routine()) != routines.end();
}

bool joins_other_job(const Call& call) {
    return is_one_of(call, {Routine::Comm_accept, Routine::Comm_connect, Routine::Comm_join,
                            Routine::Comm_spawn, Routine::Comm_spawn_multiple});
}

bool has_no_common_parent(const Call& call) {
    return is_one_of(call, {Routine::Comm_create_group, Routine::Comm_create_from_group,
                            Routine::Intercomm_create, Routine::Intercomm_create_from_groups});
}

// A truncated message has been received all the same.
bool took_place(int error) { return error == MPI_SUCCESS || error == MPI_ERR_TRUNCATE; }

Operation* new_operation(Communicator* communicator) {
    Operation* operation = communicator == nullptr ? nullptr : create<Operation>(communicator);
    if (operation != nullptr) hold(communicator);
    return operation;
}

void begin(Operation& operation, const Visit& visit) {
    if (std::exchange(operation.is_active, true)) return;
    begin_message(operation, visit);
    begin_collective(operation, visit);
}

void finish(Operation& operation, Visit& visit) {
    if (!std::exchange(operation.is_active, false)) return;
    finish_message(operation, visit);
    finish_collective(operation, visit);
}

void forget_request(const Operation* operation) {
    Operation** listed = by_request->find(operation->request);
    if (listed != nullptr && *listed == operation) by_request->erase(operation->request);
}

void drop(Operation* operation) {
    forget_request(operation);
    abandon_message(*operation);
    release(operation->communicator);
    destroy(operation);
}

// A handle that is listed already was just freed by a call in another thread, which will drop its
// operation; or it is one that MPI shares among complete requests.
void keep_for_request(Operation* operation, MPI_Request request) {
    forget_request(operation);
    Operation** listed = by_request->find(request);
    if (listed != nullptr && (*listed)->user == nullptr) drop(*listed);
    operation->request = by_request->set(request, operation) ? request : nullptr;
}

Operation* describe_barrier_on(Communicator* communicator, Form form) {
    Operation* operation = new_operation(communicator);
    if (operation != nullptr) describe_barrier(*operation, form);
    return operation;
}

// Null if the call starts nothing that is followed.
Operation* describe(const Call& call) {
    const Family family = call.info().family;
    const bool is_collective = family == Family::collective || family == Family::neighbour;
    const bool is_message = family == Family::send || family == Family::send_receive ||
                            (family == Family::receive && call.has(Role::comm));
    if (is_collective || is_message) {
        Operation* operation = new_operation(find_communicator(call.comm()));
        if (operation == nullptr) return nullptr;
        (is_message ? describe_message : describe_collective)(*operation, call);
        return operation;
    }
    if (is_one_of(call, {Routine::Win_fence, Routine::Win_free})) {
        return describe_barrier_on(find_window(call.window()), Form::blocking);
    }
    const bool constructs = call.has(Role::new_window) || call.has(Role::new_comm);
    if (constructs && !joins_other_job(call) && !has_no_common_parent(call)) {
        return describe_barrier_on(find_communicator(call.comm()), call.info().form);
    }
    return nullptr;
}

void note_gaps(const Call& call) {
    if (call.info().family == Family::partitioned) note(Gap::partitioned);
    if (call.routine() == Routine::File_open) note(Gap::files);
    if (is_one_of(call, {Routine::Win_lock, Routine::Win_lock_all})) note(Gap::passive_target);
    if (joins_other_job(call)) note(Gap::other_job);
}

void claim_requests(const Call& call, Visit& visit) {
    if (!visit.requested.resize(static_cast<std::size_t>(call.request_count()))) return;
    for (int index = 0; index < call.request_count(); ++index) {
        Operation** listed = by_request->find(call.request(index));
        if (listed == nullptr) continue;
        Operation& operation = **listed;
        if (call.routine() == Routine::Cancel) {
            // Without a claim, because another thread may be waiting for it.
            operation.receiving.may_be_cancelled = true;
            continue;
        }
        if (operation.user != nullptr) continue;
        operation.user = &visit;
        visit.requested[static_cast<std::size_t>(index)] = &operation;
        if (call.info().family == Family::start) begin(operation, visit);
        if (call.routine() == Routine::Request_free) disown_message(operation, visit);
    }
}

// Calls visit(operation, status) for each followed request that a wait or test has completed.
template <typename Visitor>
void for_each_completed(const Call& call, Visit& visit, Visitor visitor) {
    for (int number = 0; number < call.completion_count(); ++number) {
        const Completion done = call.completion(number);
        const auto index = static_cast<std::size_t>(done.index);
        if (index >= visit.requested.size() || visit.requested[index] == nullptr) continue;
        if (call.succeeded() || took_place(done.status.MPI_ERROR)) {
            visitor(visit.requested[index], done.status);
        }
    }
}

// To start a persistent send whose last message is still buffered, Open MPI makes a new request.
void follow_new_handles(const Call& call, const Visit& visit) {
    for (std::size_t index = 0; index < visit.requested.size(); ++index) {
        Operation* operation = visit.requested[index];
        const void* variable = call.request_variable(static_cast<int>(index));
        if (operation == nullptr) continue;
        MPI_Request request = call.language() == Language::c
                                  ? *static_cast<const MPI_Request*>(variable)
                                  : PMPI_Request_f2c(*static_cast<const MPI_Fint*>(variable));
        if (request != operation->request) keep_for_request(operation, request);
    }
}

void settle_requests(const Call& call, Visit& visit) {
    const Family family = call.info().family;
    if (family == Family::start) follow_new_handles(call, visit);
    if (family == Family::wait || family == Family::test) {
        // After a failure any request may be gone, and must not be asked about.
        for (Operation* operation : visit.requested) {
            if (operation != nullptr && !call.succeeded()) operation->user = &*no_visit;
        }
        for_each_completed(call, visit, [](Operation* operation, const MPI_Status& status) {
            learn_match(*operation, status);
        });
        for_each_completed(call, visit, [&](Operation*& operation, const MPI_Status& /*status*/) {
            finish(*operation, visit);
            if (operation->is_persistent || call.routine() == Routine::Request_get_status) return;
            drop(std::exchange(operation, nullptr));
        });
    }
    for (Operation* operation : visit.requested) {
        if (operation == nullptr) continue;
        operation->user = nullptr;
        if (call.routine() == Routine::Request_free) {
            drop(operation);
        } else if (!call.succeeded()) {
            // A persistent send has to go on sending stamps, which its receiver expects.
            abandon_message(*operation);
            operation->is_active = false;
            if (!operation->is_persistent) drop(operation);
        }
    }
    visit.requested.clear();
}

void settle_operation(const Call& call, Operation* operation, Visit& visit) {
    const std::uint64_t context = operation->collective.context;
    const bool truncated =
        !call.succeeded() && call.info().form == Form::blocking && took_place(call.error());
    if (!call.succeeded() && !truncated) {
        // MPI refused the arguments, perhaps on this rank alone.
        if (context != 0) --operation->communicator->collectives;
        return drop(operation);
    }
    if (call.has(Role::new_comm)) add_communicator(call.new_comm(), context);
    if (call.has(Role::new_window)) add_window(call.new_window(), call.comm(), context);

    if (call.info().form == Form::blocking) {
        if (call.has(Role::statuses)) learn_match(*operation, call.status());
    } else if (call.new_request() != post().empty_request()) {
        const bool has_nothing_to_finish = !operation->is_persistent && context == 0 &&
                                           !operation->receiving.is_listed &&
                                           operation->sending.ticket == no_ticket;
        if (!has_nothing_to_finish) return keep_for_request(operation, call.new_request());
    }
    finish(*operation, visit);
    drop(operation);
}

void follow_success(const Call& call, Visit& visit) {
    const Family family = call.info().family;
    if (family == Family::probe && call.flag()) {
        Communicator* communicator = hold(find_communicator(call.comm()));
        if (communicator != nullptr) follow_probe(*communicator, call, visit);
        release(communicator);
    } else if (family == Family::window_sync) {
        if (Communicator* window = find_window(call.window())) {
            after_epoch_call(*window, call, visit);
        }
    } else if (family == Family::communicator && has_no_common_parent(call)) {
        Operation* barrier = describe_barrier_on(add_by_members(call.new_comm()), Form::blocking);
        if (barrier == nullptr) return;
        begin(*barrier, visit);
        finish(*barrier, visit);
        drop(barrier);
    } else if (call.routine() == Routine::Win_free) {
        forget(call.window(), visit.freeing);
    } else {
        forget(call.comm(), visit.freeing);
    }
}

}  // namespace

void enter_call(const Call& call, Visit& visit) {
    note_gaps(call);
    visit.requested.clear();
    if (call.has(Role::requests)) return claim_requests(call, visit);

    if (call.routine() == Routine::Win_free) visit.freeing = hold(find_window(call.window()));
    if (is_one_of(call, {Routine::Comm_free, Routine::Comm_disconnect})) {
        visit.freeing = hold(find_communicator(call.comm()));
    }
    if (call.info().family == Family::window_sync) {
        if (Communicator* window = find_window(call.window())) {
            before_epoch_call(*window, call, visit);
        }
    }
    visit.operation = describe(call);
    if (visit.operation == nullptr) return;
    visit.operation->is_persistent = call.info().form == Form::persistent;
    if (!visit.operation->is_persistent) begin(*visit.operation, visit);
}

void leave_call(const Call& call, Visit& visit) {
    if (!call.succeeded()) note(Gap::failed_call);
    if (call.has(Role::requests)) return settle_requests(call, visit);
    if (Operation* operation = std::exchange(visit.operation, nullptr)) {
        settle_operation(call, operation, visit);
    }
    if (call.succeeded()) follow_success(call, visit);
    release(std::exchange(visit.freeing, nullptr));
}

}  // namespace peerscope::shim::critical
