// The bytes of a call. Arguments that MPI ignores are never read.
#pragma once

#include "tools/profiler/mpi/call.h"

namespace peerscope::shim {

// The roles that describe the send buffer, or the receive buffer.
struct Side {
    Role buffer, count, counts, type, types;
};
constexpr Side send_side{Role::send_buffer, Role::send_count, Role::send_counts, Role::send_type,
                         Role::send_types};
constexpr Side receive_side{Role::receive_buffer, Role::receive_count, Role::receive_counts,
                            Role::receive_type, Role::receive_types};

constexpr bool charges_receive_side(Volume volume) {
    return volume == Volume::fetched || volume == Volume::scattered || volume == Volume::shares;
}

constexpr bool needs_communicator(Volume volume) {
    return volume >= Volume::gathered && volume <= Volume::shares;
}

// The count of one block. A routine without any count moves one element.
template <typename Given>
PEERSCOPE_INLINE Bytes count_of(const Given& call, Side side, int block) {
    if (call.has(side.counts)) return static_cast<Bytes>(call.count(side.counts, block));
    return call.has(side.count) ? static_cast<Bytes>(call.count(side.count)) : 1;
}

template <typename Given>
PEERSCOPE_INLINE Bytes total_count_of(const Given& call, Side side, int blocks) {
    if (!call.has(side.counts)) return count_of(call, side, 0) * static_cast<Bytes>(blocks);
    Bytes sum = 0;
    for (int block = 0; block < blocks; ++block) sum += count_of(call, side, block);
    return sum;
}

// The bytes of a buffer, or of one of its blocks. An empty block's datatype may be anything.
template <typename Given>
PEERSCOPE_INLINE Bytes block_bytes(const Given& call, Side side, int block = 0) {
    const Bytes count = count_of(call, side, block);
    if (static_cast<std::int64_t>(count) <= 0) return 0;
    return count * size_of(call.has(side.types)
                               ? call.template handle<MPI_Datatype>(side.types, block)
                               : call.template handle<MPI_Datatype>(side.type));
}

// The same where the routine is not known to the compiler.
Bytes send_bytes(const Arguments& call, int block = 0);
Bytes receive_bytes(const Arguments& call, int block = 0);

// Whether the call is of the kind whose volume is what usual_count() says, times the size of one
// datatype. This may be asked before the call.
template <typename Given>
PEERSCOPE_INLINE bool has_usual_volume(const Given& call) {
    const RoutineInfo& info = call.info();
    const Side side = charges_receive_side(info.volume) ? receive_side : send_side;
    const bool has_own_block = info.volume == Volume::gathered || info.volume == Volume::scattered;
    if (info.volume == Volume::partitions || info.has(side.types) || call.is_null(side.counts)) {
        return false;
    }
    if (has_own_block || info.volume == Volume::exchanged) {
        if (PEERSCOPE_UNLIKELY(call.in_place(side.buffer))) return false;
        if (info.volume == Volume::exchanged) return info.pattern != Pattern::neighbours;
    }
    if (!info.has(peer_role(info))) return true;
    // The root of a gather or scatter between two groups has no block of its own.
    const int peer = call.integer(peer_role(info));
    return has_own_block ? peer >= 0 : peer != MPI_PROC_NULL;
}

// `blocks` is the size of the group that an all-to-all or reduce-scatter divides its buffer among.
template <typename Given>
PEERSCOPE_INLINE Bytes usual_count(const Given& call, int blocks) {
    const Volume volume = call.info().volume;
    const Side side = charges_receive_side(volume) ? receive_side : send_side;
    const bool has_blocks = volume == Volume::exchanged || volume == Volume::shares;
    return has_blocks ? total_count_of(call, side, blocks) : count_of(call, side, 0);
}

constexpr Role usual_type(Volume volume) {
    return charges_receive_side(volume) ? Role::receive_type : Role::send_type;
}

Bytes unusual_volume(Arguments call, Communicator* communicator);

// What the profile charges a call with that has succeeded. It needs the communicator if
// needs_communicator(), and the status of a blocking receive.
template <typename Given>
PEERSCOPE_INLINE Bytes volume_of(const Given& call, Communicator* communicator) {
    const Volume volume = call.info().volume;
    if (volume == Volume::none) return 0;
    if (volume == Volume::received)
        return from_word<const Status*>(call.word(Role::statuses))->bytes;
    if (needs_communicator(volume) && communicator == nullptr) return 0;
    if (PEERSCOPE_UNLIKELY(!has_usual_volume(call)))
        return unusual_volume(call.any(), communicator);
    int blocks = 0;
    if (volume == Volume::exchanged) blocks = communicator->peers->size();
    if (volume == Volume::shares) blocks = communicator->members->size();
    const Bytes count = usual_count(call, blocks);
    return count == 0 ? 0 : count * size_of(call.template handle<MPI_Datatype>(usual_type(volume)));
}

struct BufferBytes {
    Bytes sent;
    Bytes received;
};

// Whether the send and the receive buffer of a collective each hold just its volume.
constexpr bool has_equal_buffers(const RoutineInfo& info) {
    return info.pattern == Pattern::barrier ||
           (info.pattern == Pattern::all_to_all && info.volume == Volume::sent);
}

// What this rank's two buffers hold in a collective of that volume. Neighbours' receive buffers
// count as empty.
BufferBytes buffers_of(const Arguments& call, const Communicator& communicator, Bytes volume);

inline bool is_root(const Arguments& call, const Communicator& communicator) {
    return call.integer(Role::root) == (communicator.is_inter() ? MPI_ROOT : communicator.rank);
}

}  // namespace peerscope::shim
