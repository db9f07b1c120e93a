#include "tools/profiler/mpi/requests.h"

namespace peerscope::shim {
namespace {

// The requests that were complete from the start, since none of them was last left open. The
// application may wait on a copy of a handle, so entries outlast the period that they belong to.
struct {
    std::uint64_t opened_before;
    std::uint64_t count;
    std::uint64_t open;
    Word last_variable;
} complete_ones;

}  // namespace

void follow_requests(Following which) {
    follow_communicators();
    if (open_requests->table.has_room()) follows_requests = std::max(follows_requests, which);
}

bool ask_for_status(const Request& request, const Call& call, MPI_Status& status) {
    if (open_requests->calls_using_them > (call.info().has(Role::requests) ? 1 : 0)) return false;
    int is_complete = 0;
    PMPI_Request_get_status(from_word<MPI_Request>(request.key), &is_complete, &status);
    return is_complete != 0;
}

void OpenRequests::close_stale(const Request& newer) {
    if (Request* stale = table.find(newer.key, newer.number - 1)) close(*stale);
}

// To start a persistent send whose last message is still buffered, Open MPI makes a new request.
void OpenRequests::follow_starts(Call& call) {
    for (RequestUse& use : call.uses()) {
        if (use.request == nullptr) continue;
        use.request->is_active = true;
        const Word key = to_word(call.arguments().handle<MPI_Request>(Role::requests, use.index));
        if (key == use.request->key) continue;
        table.remove(*use.request);
        use.request->key = key;
        add(*use.request);
    }
}

// Any of them may be gone.
void OpenRequests::close_after_failure(const Call& call) {
    for (int index = 0; index < call.handle_count; ++index) {
        Request* request = table.find(to_word(call.handles[index]), call.requests_before);
        if (request != nullptr && !request->is_persistent) close(*request);
    }
}

// A wait on a variable that has held two of them could mean either.
Word OpenRequests::key_for_complete_one(const Call& call) {
    if (complete_ones.open++ == 0) complete_ones = {table.opened(), 0, 1, 0};
    ++complete_ones.count;
    const Word variable = complete_ones.last_variable =
        call.arguments().variable(Role::new_request);
    Request* earlier = table.find(variable, table.opened());
    if (earlier == nullptr || earlier->number <= complete_ones.opened_before) return variable;
    earlier->is_active = false;
    return 0;
}

Request* OpenRequests::find_complete_one(const Call& call, int index) {
    if (complete_ones.open == 0) return nullptr;
    const Word variable = complete_ones.count == 1
                              ? complete_ones.last_variable
                              : call.arguments().variable(Role::requests, index);
    Request* found = table.find(variable, table.opened());
    if (call.routine != Routine::Request_get_status && call.routine != Routine::Cancel) {
        --complete_ones.open;
    }
    const bool is_current = found != nullptr && found->number > complete_ones.opened_before;
    return is_current && found->is_active ? found : nullptr;
}

}  // namespace peerscope::shim
