// A group of processes, as ranks of MPI_COMM_WORLD.
#pragma once

#include "common/base/vector.h"
#include "common/ledger/group.h"
#include "tools/profiler/intercept/library.h"

namespace peerscope::shim {

// For MPI_PROC_NULL, a wildcard, an invalid rank, or a process of another job.
constexpr WorldRank no_rank = foreign;

// Copies of a communicator share theirs. Holding and releasing need the ModelLock.
class Members {
public:
    // It takes over the handle. Null if memory ran out.
    static Members* of(MPI_Group group);

    [[nodiscard]] int size() const { return size_; }

    PEERSCOPE_INLINE WorldRank world_rank(int member) {
        if (static_cast<unsigned>(member) >= static_cast<unsigned>(size_)) return no_rank;
        return translated_ == nullptr ? member : look_up(member);
    }

    // Adds all of them, in order.
    Group add_to(GroupBuilder& builder);

    // A hash of the members, the same on every rank.
    GroupId id();
    // Likewise, whatever their order.
    std::uint64_t id_of_set();
    bool reaches_other_job();

    friend Members* hold(Members* members) {
        ++members->holders_;
        return members;
    }
    friend void release(Members* members);

private:
    WorldRank look_up(int member);

    MPI_Group group_ = nullptr;
    int size_ = 0;
    int holders_ = 1;
    std::atomic<int>* translated_ = nullptr;  // 0 until asked for; null for the world itself
    std::atomic<GroupId> id_{no_group};
};

// Without processes of other jobs.
Vector<WorldRank> world_ranks_in(MPI_Group group);

}  // namespace peerscope::shim
