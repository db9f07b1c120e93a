// How the collective wrappers sit in a communicator.
//
// A communicator has a table with a function and a module for each collective. We replace the
// functions and leave the modules, so a call passes through us with its arguments unchanged, and
// coll/han still recognises its own entries when it hands them to a fallback. What we need per
// communicator lies behind the table, in the same allocation.
#pragma once

#include <string_view>

#include "ompi/monitored_comm.h"

namespace peerscope {

// Blocking, nonblocking and persistent forms of 22 collectives.
constexpr std::size_t routine_count = 66;
static_assert(first_collective_cause + routine_count - 1 == last_collective_activity);
static_assert(first_collective_cause + routine_count <= Ledger::first_numbered_cause);

constexpr Cause cause_of_routine(std::size_t routine) {
    return static_cast<Cause>(first_collective_cause + routine);
}

// In the order of their causes.
constexpr std::array<std::string_view, routine_count / 3> collective_names{"bcast",
                                                                           "scatter",
                                                                           "scatterv",
                                                                           "gather",
                                                                           "gatherv",
                                                                           "reduce",
                                                                           "allreduce",
                                                                           "allgather",
                                                                           "allgatherv",
                                                                           "alltoall",
                                                                           "alltoallv",
                                                                           "alltoallw",
                                                                           "reduce_scatter",
                                                                           "reduce_scatter_block",
                                                                           "scan",
                                                                           "exscan",
                                                                           "barrier",
                                                                           "neighbor_allgather",
                                                                           "neighbor_allgatherv",
                                                                           "neighbor_alltoall",
                                                                           "neighbor_alltoallv",
                                                                           "neighbor_alltoallw"};

// Of its blocking form.
constexpr Cause cause_of_collective(std::string_view name) {
    std::size_t line = 0;
    while (collective_names[line] != name) ++line;
    return cause_of_routine(3 * line);
}

struct Slot {
    void (*next)();  // the function that we replaced
    // Set at the application's first call, whose site is its gate. Collectives on one communicator
    // never overlap, so the counter needs no copy for each thread.
    Counter* operations = &no_counter;
    RecentCalls* recent = &no_recent_calls;
};

struct Hooks {
    mca_coll_base_comm_coll_t table;
    MonitoredComm* monitored;
    int root;  // the root argument that makes this rank the root
    // Another component's functions went on top of ours. Calls may still reach us through them, and
    // moving back on top would then send those round in a circle.
    bool covered;
    bool may_be_rewritten;  // by one of its components, in mid-call
    std::array<Slot, routine_count> slots;
};

inline Hooks& hooks_of(Comm comm) { return *reinterpret_cast<Hooks*>(comm->c_coll); }

// Wraps each function of the table that is not ours already.
void wrap_collectives(Hooks& hooks);

void name_collectives();

}  // namespace peerscope
