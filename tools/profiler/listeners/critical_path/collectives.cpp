// Collectives. A rank depends on just those ranks whose data it gets, and in a barrier on all.
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/critical_path/operation.h"

namespace peerscope::shim::critical {
namespace {

using Relay = Collective::Relay;

// Without a relay, all-to-all stamps grow with the square of the ranks.
constexpr int most_ranks_without_relay = 128;
constexpr int relay_radix = 4;

template <typename Wanted>
void add_peers(Vector<int>& list, Communicator& communicator, Wanted wanted) {
    for (int peer = 0; peer < communicator.peers; ++peer) {
        const bool is_self = !communicator.is_inter && peer == communicator.rank;
        if (!is_self && wanted(peer)) list.push_back(communicator.world_rank(peer));
    }
}

template <typename SendsTo, typename ReceivesFrom>
void connect(Operation& operation, SendsTo sends_to, ReceivesFrom receives_from) {
    add_peers(operation.collective.destinations, *operation.communicator, sends_to);
    add_peers(operation.collective.sources, *operation.communicator, receives_from);
}

// For patterns in which most pairs have an edge. Every member decides alike.
template <typename SendsTo, typename ReceivesFrom>
void connect_densely(Operation& operation, Form form, Relay relay, SendsTo sends_to,
                     ReceivesFrom receives_from) {
    const Communicator& communicator = *operation.communicator;
    if (form == Form::blocking && !communicator.is_inter && communicator.size > relay_radix) {
        operation.collective.relay = relay;
    } else if (std::max(communicator.size, communicator.peers) > most_ranks_without_relay) {
        note(Gap::large_collective);
    } else {
        connect(operation, sends_to, receives_from);
    }
}

bool anyone(int /*peer*/) { return true; }

void connect_rooted(Operation& operation, const Call& call, bool from_root) {
    Communicator& communicator = *operation.communicator;
    Collective& collective = operation.collective;
    const int root = call.integer(Role::root);
    if (root == (communicator.is_inter ? MPI_ROOT : communicator.rank)) {
        if (call.is_null(Role::send_counts) || call.is_null(Role::receive_counts)) return;
        add_peers(from_root ? collective.destinations : collective.sources, communicator,
                  [&](int peer) {
                      return (from_root ? call.send_bytes(peer) : call.receive_bytes(peer)) > 0;
                  });
    } else if (communicator.world_rank(root) != nobody &&
               (from_root ? call.receive_bytes() : call.send_bytes()) > 0) {
        (from_root ? collective.sources : collective.destinations)
            .push_back(communicator.world_rank(root));
    }
}

struct Neighbours {
    Vector<int> sources;
    Vector<int> destinations;
};

Neighbours neighbours_of(MPI_Comm comm, int rank) {
    int topology = MPI_UNDEFINED;
    int in = 0;
    int out = 0;
    int weighted = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &in);
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, rank, &in);
    out = in *= topology == MPI_CART ? 2 : 1;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);

    // One more than needed, because Open MPI rejects null arrays.
    const auto room = static_cast<std::size_t>(std::max(in, out)) + 1;
    Neighbours found;
    Vector<int> weights;
    if (!found.sources.resize(room) || !found.destinations.resize(room) || !weights.resize(room)) {
        return {};
    }
    int* sources = found.sources.data();
    if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors(comm, in, sources, weights.data(), out, found.destinations.data(),
                                  weights.data());
    } else {
        if (topology == MPI_GRAPH) PMPI_Graph_neighbors(comm, rank, in, sources);
        for (int at = 0; topology == MPI_CART && at < in; at += 2) {
            PMPI_Cart_shift(comm, at / 2, 1, sources + at, sources + at + 1);
        }
        std::copy_n(sources, in, found.destinations.data());
    }
    found.sources.resize(static_cast<std::size_t>(in));
    found.destinations.resize(static_cast<std::size_t>(out));
    return found;
}

void connect_neighbours(Operation& operation, const Call& call) {
    Communicator& communicator = *operation.communicator;
    const auto add = [&](Vector<int>& list, const Vector<int>& peers,
                         Bytes (Call::*bytes)(int) const) {
        for (std::size_t block = 0; block < peers.size(); ++block) {
            const int peer = communicator.world_rank(peers[block]);
            if (peer != nobody && (call.*bytes)(static_cast<int>(block)) > 0) list.push_back(peer);
        }
    };
    const Neighbours neighbours = neighbours_of(call.comm(), communicator.rank);
    if (!call.is_null(Role::send_counts)) {
        add(operation.collective.destinations, neighbours.destinations, &Call::send_bytes);
    }
    if (!call.is_null(Role::receive_counts)) {
        add(operation.collective.sources, neighbours.sources, &Call::receive_bytes);
    }
}

void connect_unrooted(Operation& operation, const Call& call) {
    const Communicator& communicator = *operation.communicator;
    const int rank = communicator.rank;
    const Form form = call.info().form;
    const Routine base = call.info().base;
    const bool in_place = call.in_place(Role::send_buffer);
    if (call.is_null(Role::receive_counts) || (!in_place && call.is_null(Role::send_counts)))
        return;
    const auto gets = [&](int block) { return call.receive_bytes(block) > 0; };
    const auto gives = [&](int block) { return call.send_bytes(block) > 0; };
    const auto gets_any = [&] {
        const int blocks = call.has(Role::receive_counts) ? communicator.size : 1;
        for (int block = 0; block < blocks; ++block) {
            if (gets(block)) return true;
        }
        return false;
    };

    if (base == Routine::Alltoallv || base == Routine::Alltoallw) {
        connect(
            operation, [&](int peer) { return in_place ? gets(peer) : gives(peer); }, gets);
    } else if (communicator.is_inter && call.has(Role::send_count)) {
        if (!in_place) connect_densely(operation, form, Relay::none, gives, gets);
    } else if (!gets_any()) {
        return;
    } else if (base == Routine::Scan || base == Routine::Exscan) {
        connect_densely(
            operation, form, Relay::upwards, [&](int peer) { return peer > rank; },
            [&](int peer) { return peer < rank; });
    } else if (base == Routine::Allgatherv) {
        operation.collective.contributes = gets(rank);
        connect_densely(
            operation, form, Relay::among_all, [&](int) { return gets(rank); }, gets);
    } else if (base == Routine::Reduce_scatter && !communicator.is_inter) {
        operation.collective.listens = gets(rank);
        connect_densely(operation, form, Relay::among_all, gets, [&](int) { return gets(rank); });
    } else {
        connect_densely(operation, form, Relay::among_all, anyone, anyone);
    }
}

// Calls visit(envelope) for each partner of one round, above (+1) or below (-1) this rank.
template <typename Visitor>
void for_each_partner(Operation& operation, std::int64_t stride, int direction, Visitor visit) {
    Communicator& communicator = *operation.communicator;
    const std::int64_t size = communicator.size;
    for (std::int64_t step = stride; step < std::min(stride * relay_radix, size); step += stride) {
        const std::int64_t peer = communicator.rank + direction * step;
        if (operation.collective.relay == Relay::upwards && (peer < 0 || peer >= size)) return;
        visit(Envelope{operation.collective.context,
                       communicator.world_rank(static_cast<int>((peer + size) % size)), 0});
    }
}

Path contribution(const Operation& operation, const Visit& visit) {
    return operation.collective.contributes ? visit.departure() : Path{};
}

// The first round was sent before the call.
void finish_relay(Operation& operation, Visit& visit) {
    Path known = contribution(operation, visit);
    for (std::int64_t stride = 1; stride < operation.communicator->size; stride *= relay_radix) {
        if (stride > 1) {
            for_each_partner(operation, stride, +1,
                             [&](const Envelope& to) { post().send(to, known); });
        }
        for_each_partner(operation, stride, -1,
                         [&](const Envelope& from) { post().fetch(from, known); });
    }
    if (operation.collective.listens) visit.arrived.merge(known);
}

}  // namespace

void describe_barrier(Operation& operation, Form form) {
    operation.collective.context = operation.communicator->next_collective();
    connect_densely(operation, form, Relay::among_all, anyone, anyone);
}

void describe_collective(Operation& operation, const Call& call) {
    const Routine base = call.info().base;
    if (base == Routine::Barrier) return describe_barrier(operation, call.info().form);
    operation.collective.context = operation.communicator->next_collective();
    if (call.info().family == Family::neighbour) {
        connect_neighbours(operation, call);
    } else if (call.has(Role::root)) {
        connect_rooted(
            operation, call,
            base == Routine::Bcast || base == Routine::Scatter || base == Routine::Scatterv);
    } else {
        connect_unrooted(operation, call);
    }
}

void begin_collective(Operation& operation, const Visit& visit) {
    const Collective& collective = operation.collective;
    if (collective.relay == Relay::none && collective.destinations.empty()) return;
    const Path path = contribution(operation, visit);
    const auto send = [&](const Envelope& to) { post().send(to, path); };
    if (collective.relay != Relay::none) for_each_partner(operation, 1, +1, send);
    for (const int peer : collective.destinations) send({collective.context, peer, 0});
}

void finish_collective(Operation& operation, Visit& visit) {
    const Collective& collective = operation.collective;
    if (collective.relay != Relay::none) finish_relay(operation, visit);
    for (const int peer : collective.sources) {
        post().fetch({collective.context, peer, 0}, visit.arrived);
    }
}

}  // namespace peerscope::shim::critical
