// The routines, communicators and windows that records refer to by number.
#pragma once

#include "common/base/hash_map.h"
#include "common/base/mutex.h"
#include "common/ledger/group.h"
#include "tools/profiler/core/call.h"

namespace peerscope::shim::trace {

// A communicator, or the copy of one that a window stands on.
struct Communicator {
    std::uint32_t number;  // on this rank
    std::uint64_t id;      // the same on all members, without a message between them
    GroupId local;
    GroupId remote;
    int rank;
    int peers;
    bool spans_world;
};

// A thread's memory of the handle that it used last.
struct LastUsed {
    const void* handle = nullptr;
    std::uint32_t era = 0;
    Communicator communicator{};
};

class Definitions {
public:
    void start();

    std::uint32_t number_of(Routine routine) {
        const std::uint32_t known = routines_[index_of(routine)].load(std::memory_order_acquire);
        return known != 0 ? known : define(routine);
    }

    // Of a call that has succeeded: its window if it has one, or else its communicator.
    const Communicator& used_by(const Call& call, LastUsed& last) {
        const void* handle = call.comm();
        if (call.has(Role::window)) handle = call.window();
        const std::uint32_t era = era_.load(std::memory_order_relaxed);
        if (handle != last.handle || era != last.era) last = {handle, era, find(call, handle)};
        return last.communicator;
    }

    // For a call that has succeeded, and may have made or named a communicator or window.
    void follow(const Call& call, LastUsed& last);

private:
    std::uint32_t define(Routine routine);
    GroupId define(MPI_Group group);
    Communicator find(const Call& call, const void* handle);
    Communicator describe(MPI_Comm comm);
    Communicator add(const void* handle, Communicator made, std::uint64_t parent);

    Mutex mutex_;
    std::array<std::atomic<std::uint32_t>, routine_count> routines_{};
    std::uint32_t routines_defined_ = 0;
    std::uint32_t communicators_defined_ = 0;
    // A freed handle stays until it is handed out again, since MPI_Comm_free's callbacks use it.
    HashMap<const void*, Communicator> by_handle_;
    std::atomic<std::uint32_t> era_{1};  // changes with by_handle_
    HashMap<std::uint64_t, std::uint64_t> siblings_;
    HashMap<GroupId, bool> all_in_world_;
};

}  // namespace peerscope::shim::trace
