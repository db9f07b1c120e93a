// How many bytes each collective moves, whatever algorithm carries it out. Its pattern comes from
// spec/routines.txt.
//
// A rule's count() takes the call's leading arguments and tells a sink:
//   to.operation(bytes)          one operation, with these bytes for each of the pattern's peers
//   to.block(position, amount)   more for one peer
// Its size() is the bytes of one block, which all ranks agree on; or `uneven_size`.
// Neither reads an argument that the standard lets the application leave invalid.
#pragma once

#include "coll_monitoring/neighbours.h"
#include "ompi/thread.h"
#include "spec/generated/patterns.h"

namespace peerscope::rules {

using Buffer = const void*;
using Types = const Type*;
using Op = ompi_op_t*;

struct Sizing {
    int root;  // the argument that makes this rank the root
};

// Its bucket is the last, which no message is large enough for.
constexpr Bytes uneven_size = Bytes{1} << 62U;

struct Uneven {
    template <typename... Arguments>
    static Bytes size(Arguments... /*arguments*/) {
        return uneven_size;
    }
};

// Of a gather or a scatter. Ranks of the root's half of an intercommunicator give nothing.
inline Bytes rooted_size(Sizing call, int root, Count count, Type type, Count at_root,
                         Type roots_type) {
    return root == call.root ? bytes_of(at_root, roots_type) : root < 0 ? 0 : bytes_of(count, type);
}

// Segments of a broadcast begin at the same bytes on all ranks only if all elements divide them.
inline Bytes broadcast_size(Count count, Type type) {
    constexpr Bytes too_large = ~Bytes{2047};
    const Bytes element = bytes_of(1, type);
    if (unlikely((element & ((element - 1) | too_large)) != 0))
        __atomic_store_n(&this_thread.timer->has_odd_elements, 1, __ATOMIC_RELAXED);
    return bytes_of(count, type);
}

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
    uneven(to, comm, [&](int peer) { return bytes_of(count_at(counts, peer), type); });
}

// An empty block's type may be null.
inline Bytes block_of(Counts counts, Types types, int index) {
    return count_at(counts, index) == 0 ? 0 : bytes_of(count_at(counts, index), types[index]);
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
#define PEERSCOPE_SIZE(...) \
    template <typename... Rest> static Bytes size([[maybe_unused]] Sizing call, __VA_ARGS__, Rest...)

struct Bcast {
    PEERSCOPE_SIZE(Buffer, Count count, Type type, int root) { return root == MPI_PROC_NULL ? 0 : broadcast_size(count, type); }
    PEERSCOPE_COUNT(Buffer, Count count, Type type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Scatter {
    PEERSCOPE_SIZE(Buffer, Count sent, Type sent_type, Buffer, Count count, Type type, int root) { return rooted_size(call, root, count, type, sent, sent_type); }
    PEERSCOPE_COUNT(Buffer, Count count, Type type, Buffer, Count, Type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Scatterv : Uneven {
    PEERSCOPE_COUNT(Buffer, Counts counts, Displacements, Type type, Buffer, Count, Type, int root, Comm comm) {
        if (to.is_root(root)) uneven(to, comm, counts, type);
    }
};
struct Gather {
    PEERSCOPE_SIZE(Buffer, Count count, Type type, Buffer, Count taken, Type taken_type, int root) { return rooted_size(call, root, count, type, taken, taken_type); }
    PEERSCOPE_COUNT(Buffer, Count, Type, Buffer, Count count, Type type, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Gatherv : Uneven {
    PEERSCOPE_COUNT(Buffer, Count, Type, Buffer, Counts counts, Displacements, Type type, int root, Comm comm) {
        if (to.is_root(root)) uneven(to, comm, counts, type);
    }
};
struct Reduce {
    PEERSCOPE_SIZE(Buffer, Buffer, Count count, Type type, Op, int root) { return root == MPI_PROC_NULL ? 0 : bytes_of(count, type); }
    PEERSCOPE_COUNT(Buffer, Buffer, Count count, Type type, Op, int root) {
        if (to.is_root(root)) to.operation(bytes_of(count, type));
    }
};
struct Allreduce {  // also Scan and Exscan
    PEERSCOPE_SIZE(Buffer, Buffer, Count count, Type type) { return bytes_of(count, type); }
    PEERSCOPE_COUNT(Buffer, Buffer, Count count, Type type) { to.operation(bytes_of(count, type)); }
};
struct Barrier {
    PEERSCOPE_SIZE(Comm) { return 0; }
    PEERSCOPE_COUNT(Comm) { to.operation(0); }
};
struct Alltoall {  // also Allgather
    PEERSCOPE_SIZE(Buffer sent, Count count, Type type, Buffer, Count own_count, Type own_type) {
        return unlikely(sent == MPI_IN_PLACE) ? bytes_of(own_count, own_type) : bytes_of(count, type);
    }
    PEERSCOPE_COUNT(Buffer sent, Count count, Type type, Buffer, Count own_count, Type own_type) {
        to.operation(unlikely(sent == MPI_IN_PLACE) ? bytes_of(own_count, own_type) : bytes_of(count, type));
    }
};
struct Allgatherv : Uneven {
    PEERSCOPE_COUNT(Buffer sent, Count count, Type type, Buffer, Counts counts, Displacements, Type own_type, Comm comm) {
        to.operation(sent == MPI_IN_PLACE ? bytes_of(count_at(counts, ompi_comm_rank(comm)), own_type) : bytes_of(count, type));
    }
};
struct Alltoallv : Uneven {
    PEERSCOPE_COUNT(Buffer sent, Counts counts, Displacements, Type type, Buffer, Counts own_counts, Displacements, Type own_type, Comm comm) {
        uneven(to, comm, sent == MPI_IN_PLACE ? own_counts : counts, sent == MPI_IN_PLACE ? own_type : type);
    }
};
struct Alltoallw : Uneven {
    PEERSCOPE_COUNT(Buffer sent, Counts counts, Displacements, Types types, Buffer, Counts own_counts, Displacements, Types own_types, Comm comm) {
        uneven(to, comm, [&](int peer) {
            return sent == MPI_IN_PLACE ? block_of(own_counts, own_types, peer) : block_of(counts, types, peer);
        });
    }
};
struct ReduceScatter : Uneven {
    PEERSCOPE_COUNT(Buffer, Buffer, Counts counts, Type type, Op, Comm comm) {
        if (OMPI_COMM_IS_INTRA(comm)) return uneven(to, comm, counts, type);
        std::size_t total = 0;
        for (int rank = 0; rank < ompi_comm_size(comm); ++rank) total += count_at(counts, rank);
        spread_evenly(to, comm, bytes_of(total, type));
    }
};
struct ReduceScatterBlock {
    PEERSCOPE_SIZE(Buffer, Buffer, Count count, Type type) { return bytes_of(count, type); }
    // On an intercommunicator both sides give vectors of one length, which the peers share equally.
    PEERSCOPE_COUNT(Buffer, Buffer, Count count, Type type, Op, Comm comm) {
        const Bytes block = bytes_of(count, type);
        to.operation(OMPI_COMM_IS_INTRA(comm) ? block : block * ompi_comm_size(comm) / ompi_comm_remote_size(comm));
    }
};
struct NeighborAlltoall {  // also Neighbor_allgather
    PEERSCOPE_SIZE(Buffer, Count count, Type type) { return bytes_of(count, type); }
    PEERSCOPE_COUNT(Buffer, Count count, Type type, Buffer, Count, Type, Comm comm) {
        to_neighbours(to, comm, [&](int) { return bytes_of(count, type); });
    }
};
struct NeighborAllgatherv : Uneven {
    PEERSCOPE_COUNT(Buffer, Count count, Type type, Buffer, Counts, Displacements, Type, Comm comm) {
        to_neighbours(to, comm, [&](int) { return bytes_of(count, type); });
    }
};
struct NeighborAlltoallv : Uneven {
    PEERSCOPE_COUNT(Buffer, Counts counts, Displacements, Type type, Buffer, Counts, Displacements, Type, Comm comm) {
        to_neighbours(to, comm, [&](int edge) { return bytes_of(count_at(counts, edge), type); });
    }
};
struct NeighborAlltoallw : Uneven {
    PEERSCOPE_COUNT(Buffer, Counts counts, ByteDisplacements, Types types, Buffer, Counts, ByteDisplacements, Types, Comm comm) {
        to_neighbours(to, comm, [&](int edge) { return block_of(counts, types, edge); });
    }
};

#undef PEERSCOPE_COUNT
#undef PEERSCOPE_SIZE
// NOLINTEND(readability-named-parameter)
// clang-format on

}  // namespace peerscope::rules
