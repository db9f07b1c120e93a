#include "tools/profiler/core/volume.h"

namespace peerscope::shim {
namespace {

int rank_in(MPI_Comm comm) {
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

int local_size(MPI_Comm comm) {
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size;
}

int peer_count(MPI_Comm comm) {
    int inter = 0;
    PMPI_Comm_test_inter(comm, &inter);
    if (inter == 0) return local_size(comm);
    int size = 0;
    PMPI_Comm_remote_size(comm, &size);
    return size;
}

Bytes sum_of_blocks(const Call& call, bool receiving, int blocks) {
    const auto size = [&](int at) {
        return receiving ? call.receive_bytes(at) : call.send_bytes(at);
    };
    const Role counts = receiving ? Role::receive_counts : Role::send_counts;
    if (!call.has(counts)) return static_cast<Bytes>(blocks) * size(0);
    Bytes sum = 0;
    if (call.has(Role::send_types)) {
        for (int block = 0; block < blocks; ++block) sum += size(block);
        return sum;
    }
    for (int block = 0; block < blocks; ++block)
        sum += static_cast<Bytes>(call.integer(counts, block));
    MPI_Count element = 0;
    if (sum > 0)
        PMPI_Type_size_x(call.datatype(receiving ? Role::receive_type : Role::send_type), &element);
    return sum * static_cast<Bytes>(element);
}

bool addresses_nobody(const Call& call) {
    for (const Role peer : {Role::destination, Role::source, Role::target, Role::root}) {
        if (call.has(peer)) return call.integer(peer) == MPI_PROC_NULL;
    }
    return false;
}

// The root of a gather or scatter between two groups has no block of its own.
bool is_remote_root(const Call& call) {
    return call.has(Role::root) && call.integer(Role::root) == MPI_ROOT;
}

Bytes partitioned_size(const Call& call) {
    const Bytes element = call.has(Role::send_type) ? call.send_bytes() : call.receive_bytes();
    return static_cast<Bytes>(call.integer(Role::partitions)) *
           static_cast<Bytes>(call.partition_count()) * element;
}

}  // namespace

Bytes volume_of(const Call& call) {
    if (call.info().volume == Volume::none || addresses_nobody(call)) return 0;
    switch (call.info().volume) {
        case Volume::none:
            break;
        case Volume::sent:
            return call.send_bytes();
        case Volume::received:
            return bytes_of(call.status());
        case Volume::fetched:
            return call.receive_bytes();
        case Volume::gathered:
            if (is_remote_root(call)) return 0;
            return call.in_place(Role::send_buffer) ? call.receive_bytes(rank_in(call.comm()))
                                                    : call.send_bytes();
        case Volume::scattered:
            if (is_remote_root(call)) return 0;
            return call.in_place(Role::receive_buffer) ? call.send_bytes(rank_in(call.comm()))
                                                       : call.receive_bytes();
        case Volume::exchanged:
            return sum_of_blocks(call, call.in_place(Role::send_buffer),
                                 call.info().family == Family::neighbour
                                     ? outgoing_edges(call.comm())
                                     : peer_count(call.comm()));
        case Volume::shares:
            return sum_of_blocks(call, true, local_size(call.comm()));
        case Volume::partitions:
            return partitioned_size(call);
    }
    return 0;
}

int outgoing_edges(MPI_Comm comm) {
    int topology = MPI_UNDEFINED;
    int count = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &count);
        return 2 * count;
    }
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, rank_in(comm), &count);
    if (topology == MPI_DIST_GRAPH) {
        int incoming = 0;
        int weighted = 0;
        PMPI_Dist_graph_neighbors_count(comm, &incoming, &count, &weighted);
    }
    return count;
}

}  // namespace peerscope::shim
