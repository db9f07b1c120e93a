// Communicators and windows, under names that all their members work out alike without talking:
// from the parent's name and the number of collectives on it so far.
#pragma once

#include "common/base/vector.h"
#include "tools/profiler/core/library.h"

namespace peerscope::shim::critical {

struct Operation;

constexpr int nobody = -1;

struct Communicator {
    std::uint64_t context;
    int holders = 1;
    std::uint64_t collectives = 0;

    int rank = 0;
    int size = 0;
    int peers = 0;  // the size of the remote group, or else `size`
    bool is_inter = false;
    MPI_Group peer_group = nullptr;  // null until first used
    Vector<int> world_ranks{};       // of the peers, plus 1; 0 until first needed

    // Receives that are posted and not yet seen complete, oldest first.
    Operation* first_receive = nullptr;
    Operation* last_receive = nullptr;

    // A window's open epochs, as world ranks.
    Vector<int> origins{};
    Vector<int> targets{};
    Vector<int> targets_unheard{};

    // `nobody` for MPI_PROC_NULL, a wildcard or an invalid rank.
    int world_rank(int peer);

    std::uint64_t next_collective();
};

void start_communicators();

// Null if it is not followed.
Communicator* find_communicator(MPI_Comm comm);
Communicator* find_window(MPI_Win window);

// The new communicator need not be usable yet.
void add_communicator(MPI_Comm comm, std::uint64_t context);
void add_window(MPI_Win window, MPI_Comm comm, std::uint64_t context);

// For one that has no parent in common to all members. Null if it reaches another job.
Communicator* add_by_members(MPI_Comm comm);

// Another thread may have got the same handle since it was freed, hence `freed`.
void forget(const void* handle, Communicator* freed);

Communicator* hold(Communicator* communicator);
void release(Communicator* communicator);

// `nobody` stands for a process of another job.
Vector<int> world_ranks_of(MPI_Group group);

}  // namespace peerscope::shim::critical
