// What the ledger keeps in its arenas. Blocks refer to each other by number, never by address,
// so a snapshot can be made from the bytes alone, in this process or another.
#pragma once

#include "common/ledger/counters.h"
#include "common/ledger/group.h"
#include "common/ledger/shared_state.h"

namespace peerscope {

enum class BlockType : std::uint32_t {
    unused,
    counter,
    histogram,
    communicator,
    group,
    label,
    state
};

using CommunicatorId = std::uint32_t;
constexpr CommunicatorId no_communicator = 0;

// A layer is a whole set of counts: the totals, the totals at the last flush, one phase, and so on.
using Layer = std::uint32_t;
constexpr Layer totals_layer = 0;

struct TrafficCounter {
    static constexpr BlockType type = BlockType::counter;
    Amount amount;
    Layer layer;
    CommunicatorId communicator;
    Subject subject;
};

struct Histogram {
    static constexpr BlockType type = BlockType::histogram;
    Subject subject;
    Sizes sizes;
};

struct CommunicatorInfo {
    static constexpr BlockType type = BlockType::communicator;
    static constexpr std::uint32_t freed = 1;
    static constexpr std::uint32_t library_own = 2;
    // It has no peers: counters for single peers repeat what its uniform ones stood for.
    static constexpr std::uint32_t spelled_out = 4;

    CommunicatorId id;
    std::uint32_t flags;
    std::uint32_t instances;
    std::int32_t own_position;
    GroupId local;
    GroupId remote;
    // MPI_MAX_OBJECT_NAME is 64 unless Open MPI was configured otherwise.
    std::array<char, 140> name;
    // What the application calls it in Fortran and in C; the latter is 0 once it is gone.
    std::int32_t fortran_handle = 0;
    std::uint64_t handle = 0;
};

// Calls visit(position, world rank) for each of a communicator's peers that `many` stands for.
template <typename Visit>
void for_each_peer(const CommunicatorInfo& info, const Group& peers, Peer many, Visit visit) {
    if (many == nobody) return;
    peers.for_each([&](int position, WorldRank rank) {
        const bool included = many == later_ranks
                                  ? position > info.own_position
                                  : info.remote != no_group || position != info.own_position;
        if (included) visit(position, rank);
    });
}

// Followed by its runs.
struct GroupBlock {
    static constexpr BlockType type = BlockType::group;
    std::uint64_t run_count;

    [[nodiscard]] Group group() const {
        return {reinterpret_cast<const Run*>(this + 1), run_count};
    }
};

enum class LabelType : std::uint32_t { cause, phase, caveat };

// Followed by its text and a NUL.
struct Label {
    static constexpr BlockType type = BlockType::label;
    LabelType label_type;
    std::uint32_t id;  // a Cause or a Layer

    [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(this + 1); }
};

// Followed by `size` bytes.
struct StateBlock {
    static constexpr BlockType type = BlockType::state;
    StateKind kind;
    std::uint32_t size;
};

}  // namespace peerscope
