#include "tools/profiler/mpi/volume.h"

namespace peerscope::shim {
namespace {

Bytes bytes_of_block(const Arguments& call, bool receiving, int block) {
    return receiving ? receive_bytes(call, block) : send_bytes(call, block);
}

Bytes bytes_of_blocks(const Arguments& call, bool receiving, int blocks) {
    if (!call.has(receiving ? Role::receive_counts : Role::send_counts)) {
        return static_cast<Bytes>(blocks) * bytes_of_block(call, receiving, 0);
    }
    Bytes sum = 0;
    for (int block = 0; block < blocks; ++block) sum += bytes_of_block(call, receiving, block);
    return sum;
}

int outgoing_edges(const Arguments& call, Communicator& communicator) {
    if (communicator.outgoing_edges < 0) {
        const Neighbours all = neighbours_in(call.handle<MPI_Comm>(Role::comm), communicator.rank);
        communicator.outgoing_edges = static_cast<int>(all.destinations.size());
    }
    return communicator.outgoing_edges;
}

}  // namespace

Bytes send_bytes(const Arguments& call, int block) { return block_bytes(call, send_side, block); }

Bytes receive_bytes(const Arguments& call, int block) {
    return block_bytes(call, receive_side, block);
}

Bytes unusual_volume(Arguments call, Communicator* communicator) {
    const RoutineInfo& info = call.info();
    if (info.has(peer_role(info))) {
        const int peer = call.integer(peer_role(info));
        if (peer == MPI_PROC_NULL || peer == MPI_ROOT) return 0;
    }
    switch (info.volume) {
        case Volume::gathered:  // in place, so it lies in the other buffer
        case Volume::scattered:
            return bytes_of_block(call, info.volume == Volume::gathered, communicator->rank);
        case Volume::exchanged:
            return bytes_of_blocks(call, call.in_place(Role::send_buffer),
                                   info.pattern == Pattern::neighbours
                                       ? outgoing_edges(call, *communicator)
                                       : communicator->peers->size());
        case Volume::partitions:
            return static_cast<Bytes>(call.integer(Role::partitions)) *
                   static_cast<Bytes>(call.value<MPI_Count>(Role::partition_count)) *
                   bytes_of_block(call, !call.has(Role::send_type), 0);
        default:
            return 0;
    }
}

BufferBytes buffers_of(const Arguments& call, const Communicator& communicator, Bytes volume) {
    const RoutineInfo& info = call.info();
    const auto whole = [&](bool receiving) {
        const bool has_blocks = info.volume != Volume::sent;
        return has_blocks ? bytes_of_blocks(call, receiving, communicator.peers->size()) : volume;
    };
    switch (info.pattern) {
        case Pattern::one_to_all:
            if (!is_root(call, communicator)) return {0, volume};
            return {whole(false), info.volume == Volume::sent ? 0 : volume};
        case Pattern::all_to_one:
            if (!is_root(call, communicator)) return {volume, 0};
            return {communicator.is_inter() ? 0 : volume, whole(true)};
        case Pattern::scan:
            return {volume, info.base == Routine::Exscan && communicator.rank == 0 ? 0 : volume};
        case Pattern::all_to_all:
            if (info.volume != Volume::shares) return {volume, whole(true)};
            return {volume, receive_bytes(call, communicator.rank)};
        default:
            return {volume, 0};
    }
}

}  // namespace peerscope::shim
