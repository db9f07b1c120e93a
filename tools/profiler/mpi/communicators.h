// Communicators and windows, under ids that all their members work out alike without talking.
//
// The members of a parent make its children in the same order, so a child's id comes from its
// parent's, its number among the children, and its first member. One with no parent in common to
// all members goes by these members, and by how often they have made one before.
#pragma once

#include "tools/profiler/mpi/members.h"
#include "tools/profiler/process/threads.h"

namespace peerscope::shim {

// A communicator, or the copy of one that a window stands on.
struct Communicator {
    std::atomic<const void*> handle;  // its own address once it is freed, which is no handle
    std::uint64_t id;
    // False if the shim did not see it made, as may be so on this rank alone: then `id` stands
    // only for the members.
    bool is_agreed;
    bool reaches_other_job;  // worked out only if communicators are followed
    int rank;
    Members* members;
    Members* peers;  // those that a call's ranks refer to: the remote group, or else `members`

    int holders = 1;
    bool has_attribute = false;
    std::uint64_t children = 0;
    std::atomic<int> outgoing_edges{-1};  // of its topology, once they are counted

    // For listeners: how many collective calls they have seen on it, and the number under which it
    // is stored, from 1.
    std::uint64_t collectives = 0;
    std::atomic<std::uint32_t> stored_as{0};

    [[nodiscard]] bool is_freed() const { return handle == this; }
    [[nodiscard]] bool is_inter() const { return peers != members; }
    [[nodiscard]] PEERSCOPE_INLINE WorldRank world_rank(int peer) const {
        return peers->world_rank(peer);
    }
};

// If true, the model is told of all that the application makes. Otherwise it knows only those
// whose size a call has needed.
inline bool follows_communicators PEERSCOPE_HIDDEN = false;

// Of those that go by their members. Beyond it, two of the same members may share an id, and the
// members of one may disagree on its id.
constexpr std::size_t most_counted_sets = 60'000;
inline std::atomic<bool> ran_out_of_counts PEERSCOPE_HIDDEN{false};

void follow_communicators();
void stop_communicators();

// The slow part of find_communicator().
Communicator* look_up_communicator(Thread& thread, const void* handle, bool is_nested);

PEERSCOPE_INLINE Communicator*& recent_communicator(Thread& thread, const void* handle) {
    constexpr Word golden_ratio = 0x61c88647;
    return thread.communicators[static_cast<std::uint32_t>(to_word(handle) * golden_ratio) >> 29U];
}

// By the handle of a communicator or window, which need not be valid. Null if it is not known.
// The result is valid to the end of the thread's call.
PEERSCOPE_INLINE Communicator* find_communicator(Thread& thread, const void* handle,
                                                 bool is_nested) {
    Communicator* recent = recent_communicator(thread, handle);
    if (PEERSCOPE_LIKELY(recent != nullptr &&
                         recent->handle.load(std::memory_order_relaxed) == handle)) {
        return recent;
    }
    return look_up_communicator(thread, handle, is_nested);
}

// For a valid handle that is not known. Null if memory ran out.
Communicator* add_unseen(MPI_Comm comm, bool is_nested);
Communicator* add_unseen(MPI_Win window);

// Whether all members of the result, and no others, have called this routine on one communicator.
bool has_common_parent(Routine constructor);

// After a call that makes a communicator or window has succeeded. Null if this rank got none.
Communicator* add_made(const Arguments& call, Communicator* parent);

void forget_window(Communicator& window);

// For what outlives a call. These need the ModelLock, and accept null.
PEERSCOPE_INLINE Communicator* hold(Communicator* communicator) {
    if (communicator != nullptr) ++communicator->holders;
    return communicator;
}
void destroy_communicator(Communicator* communicator);
PEERSCOPE_INLINE void release(Communicator* communicator) {
    if (communicator != nullptr && --communicator->holders == 0) destroy_communicator(communicator);
}

struct Neighbours {
    Vector<int> sources;
    Vector<int> destinations;
};

// The edges of this rank in the communicator's topology, MPI_PROC_NULL included.
Neighbours neighbours_in(MPI_Comm comm, int rank);

}  // namespace peerscope::shim
