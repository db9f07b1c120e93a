#include "tools/profiler/listeners/call_log/envelopes.h"

namespace peerscope::shim {
namespace {

// The group that the call's ranks refer to. Free it with release().
MPI_Group peers_of(const Call& call) {
    MPI_Group group = MPI_GROUP_NULL;
    if (call.window() != MPI_WIN_NULL) {
        PMPI_Win_get_group(call.window(), &group);
    } else if (call.comm() != MPI_COMM_NULL) {
        int inter = 0;
        PMPI_Comm_test_inter(call.comm(), &inter);
        (inter != 0 ? PMPI_Comm_remote_group : PMPI_Comm_group)(call.comm(), &group);
    }
    return group;
}

void release(MPI_Group& group) {
    if (group != MPI_GROUP_NULL) PMPI_Group_free(&group);
}

int world_rank(MPI_Group group, int rank) {
    if (group == MPI_GROUP_NULL || rank < 0) return -1;
    MPI_Group world = MPI_GROUP_NULL;
    int translated = MPI_UNDEFINED;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &rank, world, &translated);
    release(world);
    return std::max(translated, -1);
}

int first_of(const Call& call, std::initializer_list<Role> roles) {
    for (const Role role : roles) {
        if (call.has(role)) return std::max(call.integer(role), -1);
    }
    return -1;
}

// Several messages have a size, but no one peer or tag.
class Sum {
public:
    void add(const Envelope& one) {
        const bool known = sum_.bytes >= 0 && one.bytes >= 0;
        sum_ = count_++ == 0 ? one : Envelope{-1, -1, known ? sum_.bytes + one.bytes : -1};
    }
    [[nodiscard]] Envelope value() const { return sum_; }

private:
    Envelope sum_;
    int count_ = 0;
};

}  // namespace

Envelope envelope_of(const Call& call) {
    Envelope envelope;
    int peer = first_of(call, {Role::destination, Role::source, Role::target, Role::root});
    envelope.tag = first_of(call, {Role::send_tag, Role::receive_tag});
    if (call.info().volume != Volume::none)
        envelope.bytes = static_cast<std::int64_t>(call.bytes());
    const bool is_probe = call.info().family == Family::probe;
    if (call.info().volume == Volume::received || (is_probe && call.flag())) {
        const MPI_Status status = call.status();
        peer = status.MPI_SOURCE;
        envelope.tag = status.MPI_TAG;
        envelope.bytes = static_cast<std::int64_t>(bytes_of(status));
    }
    if (peer < 0) return envelope;
    MPI_Group group = peers_of(call);
    envelope.peer = world_rank(group, peer);
    release(group);
    return envelope;
}

bool OpenRequests::concerns(Routine routine) {
    return info_of(routine).has(Role::new_request) || info_of(routine).has(Role::requests);
}

std::optional<Envelope> OpenRequests::follow(const Call& call) {
    const Family family = call.info().family;
    if (family == Family::wait || family == Family::test) return complete(call);
    if (!call.succeeded()) return std::nullopt;
    if (family == Family::start) return start(call);
    if (call.has(Role::new_request)) open(call);
    if (call.routine() == Routine::Request_free) close(call, 0);
    return std::nullopt;
}

void OpenRequests::open(const Call& call) {
    const bool receives = call.info().family == Family::receive;
    const bool persistent = call.info().form == Form::persistent;
    const bool wildcard =
        receives && call.has(Role::source) && call.integer(Role::source) == MPI_ANY_SOURCE;
    const Request request{envelope_of(call), wildcard ? peers_of(call) : MPI_GROUP_NULL, receives,
                          persistent, !persistent};

    Entry* shared = entries_.find_or_add({call.new_request(), nullptr});
    if (shared == nullptr) return;
    const std::uint64_t era = shared->users == 0 ? ++eras_ : shared->era;
    *shared = {request, era, shared->users + 1, shared->users > 0};
    Entry* own = entries_.find_or_add({call.new_request(), call.request_variable()});
    if (own != nullptr) *own = {request, era, 1, own->era == era};
}

OpenRequests::Request* OpenRequests::find(const Call& call, int index) {
    Entry* shared = entries_.find({call.request(index), nullptr});
    if (shared == nullptr) return nullptr;
    if (!shared->ambiguous) return &shared->request;
    Entry* own = entries_.find({call.request(index), call.request_variable(index)});
    return own != nullptr && own->era == shared->era && !own->ambiguous ? &own->request : nullptr;
}

void OpenRequests::close(const Call& call, int index) {
    entries_.erase({call.request(index), call.request_variable(index)});
    Entry* shared = entries_.find({call.request(index), nullptr});
    if (shared == nullptr || --shared->users > 0) return;
    release(shared->request.senders);
    entries_.erase({call.request(index), nullptr});
}

Envelope OpenRequests::start(const Call& call) {
    Sum sum;
    for (int index = 0; index < call.request_count(); ++index) {
        Request* request = find(call, index);
        if (request != nullptr) request->active = true;
        sum.add(request != nullptr ? request->envelope : Envelope{});
    }
    return sum.value();
}

Envelope OpenRequests::complete(const Call& call) {
    Sum sum;
    const bool only_looks = call.routine() == Routine::Request_get_status;
    for (int number = 0; number < call.completion_count(); ++number) {
        const Completion done = call.completion(number);
        if (done.request == MPI_REQUEST_NULL) continue;
        if (!call.succeeded() && done.status.MPI_ERROR == MPI_ERR_PENDING) continue;
        Request* request = find(call, done.index);
        if (request != nullptr && !request->active) continue;

        Envelope envelope = request != nullptr ? request->envelope : Envelope{};
        int cancelled = 0;
        if (request != nullptr && request->receives) {
            PMPI_Test_cancelled(&done.status, &cancelled);
            if (envelope.peer < 0)
                envelope.peer = world_rank(request->senders, done.status.MPI_SOURCE);
            envelope.tag = done.status.MPI_TAG;
            envelope.bytes = static_cast<std::int64_t>(bytes_of(done.status));
        }
        sum.add(cancelled != 0 ? Envelope{-1, -1, 0} : envelope);

        if (only_looks) continue;
        if (request != nullptr && request->persistent) {
            request->active = false;
        } else {
            close(call, done.index);
        }
    }
    return sum.value();
}

}  // namespace peerscope::shim
