// Blocking and nonblocking sends: the hot path.
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

using Mode = mca_pml_base_send_mode_t;

// `Next` is the PML's send or isend, and `Rest` is the request that isend takes besides.
template <auto Next, typename... Rest>
struct Send {
    static int hot(const void* buffer, std::size_t count, Type type, int peer, int tag, Mode mode,
                   Comm comm, Rest... rest) {
        const RouteKey key{comm, PEERSCOPE_SITE() + this_thread.context, peer};
        const Route* route = this_thread.routes.first_probe(key);
        if (unlikely(!RouteIndex::matches(*route, key))) {
            this_thread.site = PEERSCOPE_SITE();
            return cold(buffer, count, type, peer, tag, mode, comm, rest...);
        }
        route->count_message(bytes_of(count, type));
        return (next_pml.*Next)(buffer, count, type, peer, tag, mode, comm, rest...);
    }

    [[gnu::noinline]] static int cold(const void* buffer, std::size_t count, Type type, int peer,
                                      int tag, Mode mode, Comm comm, Rest... rest) {
        const Site site = this_thread.site;
        const Bytes bytes = bytes_of(count, type);
        if (mode != MCA_PML_BASE_SEND_BUFFERED) {
            count_send(site, comm, peer, tag, bytes);
            return (next_pml.*Next)(buffer, count, type, peer, tag, mode, comm, rest...);
        }
        // This is the one send that a correct program may see fail: its buffer can be full. It is
        // counted afterwards, under a site that the hot path never asks for.
        const int status = (next_pml.*Next)(buffer, count, type, peer, tag, mode, comm, rest...);
        if (status == OMPI_SUCCESS) count_send(site - 1, comm, peer, tag, bytes);
        return status;
    }
};

const Route* make_route(Site site, const RouteKey& key, Comm comm, int tag) {
    Watch* watch = watch_of(comm);
    if (watch == nullptr || !watch->has_peer(key.peer)) return nullptr;
    const Origin origin = origin_of(site, *watch, tag);
    const Subject subject{origin.kind, origin.cause, key.peer};
    return origin.lasting ? add_route(watch->account, key, subject)
                          : route_for(watch->account, subject);
}

}  // namespace

void count_send(Site site, Comm comm, int peer, int tag, Bytes bytes) {
    const RouteKey key{comm, site + this_thread.context, peer};
    const Route* route = this_thread.routes.find(key);
    if (route == nullptr) route = make_route(site, key, comm, tag);
    if (route != nullptr) route->count_message(bytes);
}

void wrap_sends() {
    mca_pml.pml_send = Send<&mca_pml_base_module_t::pml_send>::hot;
    mca_pml.pml_isend = Send<&mca_pml_base_module_t::pml_isend, Request*>::hot;
}

}  // namespace peerscope
