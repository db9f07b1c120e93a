// Counting a persistent request at each start. MPI_Start calls the request's own function, not the
// component's, so that is what we wrap.
#pragma once

#include "ompi/monitored_comm.h"
#include "ompi/rank_time.h"
#include "ompi/timer.h"

namespace peerscope {

// `Work` says what one start counts: it has `void count(MonitoredComm&)`.
template <typename Work>
class Persistent {
public:
    static void wrap(Request request, MonitoredComm& monitored, Work work) {
        auto* state = create<Persistent>(monitored, std::move(work));
        if (state == nullptr) return;
        if (request->req_type == OMPI_REQUEST_NOOP) {
            // MPI_Start would not call anything for a request with nothing to do.
            request->req_type = OMPI_REQUEST_COLL;
            request->req_start = start_nothing;
        }
        if (is_timing()) state->start_ = Timed<Start, ompi_request_start_fn_t>::hot;
        state->own_start_ = request->req_start;
        state->own_free_ = request->req_free;
        state->attach(request);
    }

    Persistent(MonitoredComm& monitored, Work&& work)
        : monitored_(hold(monitored)), work_(std::move(work)) {}
    Persistent(const Persistent&) = delete;
    Persistent& operator=(const Persistent&) = delete;
    ~Persistent() = default;

private:
    // The data of a completion callback, which the application's requests do not have.
    static Persistent& state_of(Request request) {
        return *static_cast<Persistent*>(request->req_complete_cb_data);
    }

    void attach(Request request) {
        request->req_start = start_;
        request->req_free = free;
        request->req_complete_cb_data = this;
    }

    // Requests are recycled without their functions being set again.
    void detach(Request request) const {
        request->req_start = own_start_;
        request->req_free = own_free_;
    }

    // A PML whose last send is still under way puts a new request in this one's place, and may
    // recycle the old one at once. So it gets the request as it made it.
    [[gnu::always_inline]] static int start_one(Request* request) {
        Persistent& state = state_of(*request);
        state.work_.count(state.monitored_);
        state.detach(*request);
        const int status = state.own_start_(1, request);
        state.attach(*request);
        return status;
    }

    // MPI_Startall hands over neighbours with the same function together.
    static int start(std::size_t count, Request* requests) {
        return unlikely(count != 1) ? start_many(count, requests) : start_one(requests);
    }

    struct Start : TimingRule<TimeKind::post> {
        static constexpr auto next = start;
    };

    [[gnu::noinline]] static int start_many(std::size_t count, Request* requests) {
        int status = OMPI_SUCCESS;
        for (std::size_t index = 0; index < count && status == OMPI_SUCCESS; ++index) {
            status = start_one(&requests[index]);
        }
        return status;
    }

    static int start_nothing(std::size_t /*count*/, Request* request) {
        (*request)->req_state = OMPI_REQUEST_ACTIVE;
        return OMPI_SUCCESS;
    }

    static int free(Request* request) {
        Persistent& state = state_of(*request);
        Request wrapped = *request;
        state.detach(wrapped);
        const int status = state.own_free_(request);
        if (status != OMPI_SUCCESS) {
            state.attach(wrapped);
            return status;
        }
        MonitoredComm& monitored = state.monitored_;
        destroy(&state);
        release(monitored);
        return status;
    }

    MonitoredComm& monitored_;
    Work work_;
    ompi_request_start_fn_t start_ = start;
    ompi_request_start_fn_t own_start_ = nullptr;
    ompi_request_free_fn_t own_free_ = nullptr;
};

}  // namespace peerscope
