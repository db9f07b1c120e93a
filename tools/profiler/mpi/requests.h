// The application's requests, from the call that makes one to the call that completes or frees it.
// Each call costs the same however many are open.
#pragma once

#include "common/base/immortal.h"
#include "common/base/pool.h"
#include "tools/profiler/mpi/model_lock.h"
#include "tools/profiler/mpi/request_table.h"

namespace peerscope::shim {

enum class Following : std::uint8_t {
    none,
    pending,  // all but those that are complete from the start
    all,      // those too, by the application's variable, since they share one handle
};
inline Following follows_requests PEERSCOPE_HIDDEN = Following::none;

// Also follows communicators.
void follow_requests(Following which);

// The status of a request, if it is complete and that is safe to ask during `call`: another call
// might be freeing it. The caller has the ModelLock.
bool ask_for_status(const Request& request, const Call& call, MPI_Status& status);

// The rest is for resolve.h.

// A listener's own path knows these beforehand.
inline bool needs_lock(const Arguments& /*given*/) { return threads_call_mpi; }
inline Following following(const Arguments& /*given*/) { return follows_requests; }

struct OpenRequests {
    RequestTable table;
    Pool<Request> pool;
    int calls_using_them = 0;

    PEERSCOPE_INLINE void close(Request& request) {
        table.remove(request);
        if (request.state != nullptr) request.state->abandon();
        release(request.communicator);
        pool.destroy(&request);
    }

    // An entry for a handle that MPI has just handed out belongs to a request that was completed
    // unseen, unless a call is about to tell of that.
    PEERSCOPE_INLINE void add(Request& request) {
        table.add(request);
        if (PEERSCOPE_UNLIKELY(request.next != nullptr) && calls_using_them == 0)
            close_stale(request);
    }

    void close_stale(const Request& newer);
    void follow_starts(Call& call);
    void close_after_failure(const Call& call);

    // For requests that are complete from the start. 0 and null if they cannot be told apart.
    Word key_for_complete_one(const Call& call);
    Request* find_complete_one(const Call& call, int index);
};
inline Immortal<OpenRequests> open_requests PEERSCOPE_HIDDEN;

// Fills in Call::new_request.
template <typename Given>
PEERSCOPE_INLINE void open_request(Call& call, const Given& given, Bytes bytes) {
    const bool is_complete = is_shared_and_complete(call.new_handle);
    if (is_complete && following(given) != Following::all) return;
    const ModelLock lock(needs_lock(given));
    const Word key =
        is_complete ? open_requests->key_for_complete_one(call) : to_word(call.new_handle);
    if (PEERSCOPE_UNLIKELY(key == 0 || !open_requests->table.has_room())) return;
    Request* request = open_requests->pool.create(
        key, std::uint64_t{0}, nullptr, call.communicator, nullptr, addressed_message(given, bytes),
        routine_of(given.info()), given.info().form == Form::persistent,
        given.info().form != Form::persistent);
    if (PEERSCOPE_UNLIKELY(request == nullptr)) return;
    hold(call.communicator);
    open_requests->add(*request);
    call.new_request = request;
}

// A routine without a count has one request at most.
template <typename Given, typename Visit>
PEERSCOPE_INLINE void for_each_use(Call& call, const Given& given, Visit visit) {
    if (given.has(Role::request_count)) {
        for (RequestUse& use : call.uses()) visit(use);
    } else if (call.request_count != 0) {
        visit(*call.requests);
    }
}

template <typename Given>
PEERSCOPE_INLINE void find_requests(Call& call, const Given& given) {
    for_each_use(call, given, [&](RequestUse& use) PEERSCOPE_INLINE_LAMBDA {
        if (!is_shared_and_complete(use.handle)) {
            use.request = open_requests->table.find(to_word(use.handle), call.requests_before);
        } else if (following(given) == Following::all) {
            use.request = open_requests->find_complete_one(call, use.index);
        }
    });
}

// For a call that takes requests: before the listeners, when the routine has returned, and after
// the listeners.
template <typename Given>
PEERSCOPE_INLINE void before_requests_are_used(Call& call, const Given& given) {
    const ModelLock lock(needs_lock(given));
    ++open_requests->calls_using_them;
    call.requests_before = open_requests->table.opened();
    if (!given.info().completes_requests()) find_requests(call, given);
}

template <typename Given>
PEERSCOPE_INLINE void after_requests_are_used(Call& call, const Given& given) {
    const ModelLock lock(needs_lock(given));
    if (given.info().completes_requests()) find_requests(call, given);
    if (given.info().family == Family::start && call.succeeded())
        open_requests->follow_starts(call);
}

template <typename Given>
PEERSCOPE_INLINE void close_used_requests(Call& call, const Given& given) {
    const ModelLock lock(needs_lock(given));
    --open_requests->calls_using_them;
    const Routine routine = given.info().base;
    const bool frees = routine == Routine::Request_free && call.succeeded();
    if (!frees && (!given.info().completes_requests() || routine == Routine::Request_get_status)) {
        return;
    }
    for_each_use(call, given, [&](RequestUse& use) PEERSCOPE_INLINE_LAMBDA {
        if (use.request == nullptr) return;
        if (frees || !use.request->is_persistent) return open_requests->close(*use.request);
        use.request->is_active = false;
    });
    if (PEERSCOPE_UNLIKELY(!call.succeeded()) && call.request_count == 0) {
        open_requests->close_after_failure(call);
    }
}

}  // namespace peerscope::shim
