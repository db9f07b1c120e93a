// How many bytes each collective moves, whatever algorithm carries it out. Its pattern comes from
// spec/routines.txt.
//
// A rule's count() takes the call's leading arguments and tells a sink:
//   to.operation(bytes)          one operation, with these bytes for each of the pattern's peers
//   to.block(position, amount)   more for one peer
// It reads no argument that the standard lets the application leave invalid.
#pragma once

#include "coll_monitoring/neighbours.h"
#include "spec/generated/patterns.h"

namespace peerscope::rules {

using Buffer = const void*;
using Counts = const int*;
using Types = const Type*;
using Op = ompi_op_t*;

// How a collective of this pattern is counted.
template <spec::Pattern P, typename Volume>
struct Rule : Volume {
    static constexpr Kind kind = P == spec::Pattern::one_to_all   ? Kind::one_to_all
                                 : P == spec::Pattern::all_to_one ? Kind::all_to_one
                                                                  : Kind::all_to_all;
    static constexpr Peer peers = P == spec::Pattern::scan         ? later_ranks
                                  : P == spec::Pattern::neighbours ? nobody
                                                                   : every_peer;
};

// One operation whose block for each peer is block_of(position). Empty blocks cost no memory.
template <typename Sink, typename BlockOf>
void uneven(Sink& to, Comm comm, BlockOf block_of) {
    to.operation(0);
    const int self = OMPI_COMM_IS_INTER(comm) ? -1 : ompi_comm_rank(comm);
    for (int peer = 0; peer < comm->c_remote_group->grp_proc_count; ++peer) {
        const Bytes bytes = peer == self ? 0 : block_of(peer);
        if (bytes != 0) to.block(peer, {0, bytes});
    }
}

template <typename Sink>
void uneven(Sink& to, Comm comm, Counts counts, Type type) {
    uneven(to, comm, [&](int peer) { return bytes_of(counts[peer], type); });
}

// An empty block's type may be null.
inline Bytes block_of(Counts counts, Types types, int index) {
    return counts[index] == 0 ? 0 : bytes_of(counts[index], types[index]);
}

// One operation with a message of block_of(edge) on each outgoing edge.
template <typename Sink, typename BlockOf>
void to_neighbours(Sink& to, Comm comm, BlockOf block_of) {
    to.operation(0);
    const Neighbours neighbours(comm);
    for (int edge = 0; edge < neighbours.count(); ++edge) {
        const int peer = neighbours[edge];
        if (peer != MPI_PROC_NULL && peer != ompi_comm_rank(comm))
            to.block(peer, {1, block_of(edge)});
    }
}

// No rank of an intercommunicator knows how the other side divides the result.
template <typename Sink>
void spread_evenly(Sink& to, Comm comm, Bytes total) {
    const auto peers = static_cast<Bytes>(ompi_comm_remote_size(comm));
    to.operation(total / peers);
    for (Bytes peer = 0; peer < total % peers; ++peer) to.block(static_cast<int>(peer), {0, 1});
    to.caveat(
        "A reduce-scatter on an intercommunicator has an exact total, but is split evenly over "
        "the peers, because only they know their shares.");
}

// The rules name only the arguments that they use, and read best as a table.
// clang-format off
// NOLINTBEGIN(readability-named-parameter)
#define PEERSCOPE_COUNT(...) \
    template <typename Sink, typename... Rest> static void count(Sink& to, __VA_ARGS__, Rest...)

struct Bcast {
    PEERSCOPE_COUNT(Buffer, int count, Type type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Scatter {
    PEERSCOPE_COUNT(Buffer, int count, Type type, Buffer, int, Type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Scatterv {
    PEERSCOPE_COUNT(Buffer, Counts counts, Counts, Type type, Buffer, int, Type, int root, Comm comm) {
        if (to.is_root(root)) uneven(to, comm, counts, type);
    }
};
struct Gather {
    PEERSCOPE_COUNT(Buffer, int, Type, Buffer, int count, Type type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Gatherv {
    PEERSCOPE_COUNT(Buffer, int, Type, Buffer, Counts counts, Counts, Type type, int root, Comm comm) {
        if (to.is_root(root)) uneven(to, comm, counts, type);
    }
};
struct Reduce {
    PEERSCOPE_COUNT(Buffer, Buffer, int count, Type type, Op, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Allreduce {  // also Scan and Exscan
    PEERSCOPE_COUNT(Buffer, Buffer, int count, Type type) { to.operation(bytes_of(count, type)); }
};
struct Barrier {
    PEERSCOPE_COUNT(Comm) { to.operation(0); }
};
struct Alltoall {  // also Allgather
    PEERSCOPE_COUNT(Buffer sent, int count, Type type, Buffer, int own_count, Type own_type) {
        to.operation(unlikely(sent == MPI_IN_PLACE) ? bytes_of(own_count, own_type) : bytes_of(count, type));
    }
};
struct Allgatherv {
    PEERSCOPE_COUNT(Buffer sent, int count, Type type, Buffer, Counts counts, Counts, Type own_type, Comm comm) {
        to.operation(sent == MPI_IN_PLACE ? bytes_of(counts[ompi_comm_rank(comm)], own_type) : bytes_of(count, type));
    }
};
struct Alltoallv {
    PEERSCOPE_COUNT(Buffer sent, Counts counts, Counts, Type type, Buffer, Counts own_counts, Counts, Type own_type, Comm comm) {
        uneven(to, comm, sent == MPI_IN_PLACE ? own_counts : counts, sent == MPI_IN_PLACE ? own_type : type);
    }
};
struct Alltoallw {
    PEERSCOPE_COUNT(Buffer sent, Counts counts, Counts, Types types, Buffer, Counts own_counts, Counts, Types own_types, Comm comm) {
        uneven(to, comm, [&](int peer) {
            return sent == MPI_IN_PLACE ? block_of(own_counts, own_types, peer) : block_of(counts, types, peer);
        });
    }
};
struct ReduceScatter {
    PEERSCOPE_COUNT(Buffer, Buffer, Counts counts, Type type, Op, Comm comm) {
        if (OMPI_COMM_IS_INTRA(comm)) return uneven(to, comm, counts, type);
        std::size_t total = 0;
        for (int rank = 0; rank < ompi_comm_size(comm); ++rank) total += counts[rank];
        spread_evenly(to, comm, bytes_of(total, type));
    }
};
struct ReduceScatterBlock {
    // On an intercommunicator both sides give vectors of one length, which the peers share equally.
    PEERSCOPE_COUNT(Buffer, Buffer, int count, Type type, Op, Comm comm) {
        const Bytes block = bytes_of(count, type);
        to.operation(OMPI_COMM_IS_INTRA(comm) ? block : block * ompi_comm_size(comm) / ompi_comm_remote_size(comm));
    }
};
struct NeighborAlltoall {  // also Neighbor_allgather
    PEERSCOPE_COUNT(Buffer, int count, Type type, Buffer, int, Type, Comm comm) {
        to_neighbours(to, comm, [&](int) { return bytes_of(count, type); });
    }
};
struct NeighborAllgatherv {
    PEERSCOPE_COUNT(Buffer, int count, Type type, Buffer, Counts, Counts, Type, Comm comm) {
        to_neighbours(to, comm, [&](int) { return bytes_of(count, type); });
    }
};
struct NeighborAlltoallv {
    PEERSCOPE_COUNT(Buffer, Counts counts, Counts, Type type, Buffer, Counts, Counts, Type, Comm comm) {
        to_neighbours(to, comm, [&](int edge) { return bytes_of(counts[edge], type); });
    }
};
struct NeighborAlltoallw {
    PEERSCOPE_COUNT(Buffer, Counts counts, const MPI_Aint*, Types types, Buffer, Counts, const MPI_Aint*, Types, Comm comm) {
        to_neighbours(to, comm, [&](int edge) { return block_of(counts, types, edge); });
    }
};

#undef PEERSCOPE_COUNT
// NOLINTEND(readability-named-parameter)
// clang-format on

}  // namespace peerscope::rules
