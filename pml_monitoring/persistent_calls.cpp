// Persistent sends, and the timing of persistent receives.
#include "ompi/persistent.h"
#include "ompi/rank_time.h"
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

class Message {
public:
    Message(int peer, Bytes bytes) : peer_(peer), bytes_(bytes) {}

    void count(MonitoredComm& monitored) {
        if (unlikely(route_->recorder.load(std::memory_order_relaxed) != this_thread.recorder)) {
            return count_on_new_route(monitored);
        }
        route_->count_message(bytes_);
    }

private:
    [[gnu::noinline]] void count_on_new_route(MonitoredComm& monitored) {
        const Route* route = route_for(monitored.account, {Kind::user, no_cause, peer_});
        if (route == nullptr) return;
        route->count_message(bytes_);
        route_ = route;
    }

    int peer_;
    Bytes bytes_;
    const Route* route_ = &no_route;  // of the thread that started it last
};

struct Receive {
    void count(MonitoredComm& /*monitored*/) {}
};

mca_pml_base_module_isend_init_fn_t next_isend_init = nullptr;
mca_pml_base_module_irecv_init_fn_t next_irecv_init = nullptr;

int irecv_init(void* buffer, std::size_t count, Type type, int peer, int tag, Comm comm,
               Request* request) {
    const Site site = PEERSCOPE_SITE();
    const int status = next_irecv_init(buffer, count, type, peer, tag, comm, request);
    if (status != OMPI_SUCCESS || !code_at(site).is(Code::binding)) return status;
    if (MonitoredComm* monitored = find_monitored(comm)) {
        Persistent<Receive>::wrap(*request, *monitored, {});
    }
    return status;
}

int isend_init(const void* buffer, std::size_t count, Type type, int peer, int tag,
               mca_pml_base_send_mode_t mode, Comm comm, Request* request) {
    const Site site = PEERSCOPE_SITE();
    const int status = next_isend_init(buffer, count, type, peer, tag, mode, comm, request);
    if (status != OMPI_SUCCESS) return status;
    const Bytes bytes = bytes_of(count, type);
    if (tag < 0) {
        // Collectives start such a request once, straight away.
        count_send(site, comm, peer, tag, bytes);
        return status;
    }
    MonitoredComm* monitored = find_monitored(comm);
    if (monitored == nullptr || !monitored->has_peer(peer)) return status;
    if (monitored->made_by == Purpose::window) {
        count_send(site, comm, peer, tag, bytes);  // so does one-sided emulation
    } else if (!code_at(site).is(Code::binding)) {
        partitioned = Partitioned::ready;  // this carries a partitioned send, counted as a whole
    } else if (origin_of(site, *monitored, tag).kind == Kind::user) {
        count_at_each_start(*request, *monitored, peer, bytes);
    }
    return status;
}

}  // namespace

void count_at_each_start(Request request, MonitoredComm& monitored, int peer, Bytes bytes) {
    Persistent<Message>::wrap(request, monitored, {peer, bytes});
}

void wrap_persistent_calls() {
    next_isend_init = std::exchange(mca_pml.pml_isend_init, isend_init);
    if (is_timing()) next_irecv_init = std::exchange(mca_pml.pml_irecv_init, irecv_init);
}

}  // namespace peerscope
