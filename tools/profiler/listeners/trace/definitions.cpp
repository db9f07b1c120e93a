#include "tools/profiler/listeners/trace/definitions.h"

#include <numeric>

#include "tools/profiler/core/job.h"
#include "tools/profiler/listeners/trace/trace_file.h"

namespace peerscope::shim::trace {
namespace {

constexpr std::uint64_t no_parent = 0;
constexpr std::uint64_t unseen_parent = 1;

Stream& stream() { return trace_file().definitions(); }

const char* kind_of(Family family) {
    switch (family) {
        case Family::send:
        case Family::receive:
        case Family::send_receive:
        case Family::probe:
        case Family::partitioned:
        case Family::start:
            return "point-to-point";
        case Family::wait:
        case Family::test:
            return "wait";
        case Family::collective:
        case Family::neighbour:
            return "collective";
        case Family::one_sided:
        case Family::window_sync:
        case Family::window:
            return "one-sided";
        case Family::file:
            return "file";
        default:
            return "other";
    }
}

void add_name(const Communicator& communicator, const char* name) {
    stream().add(Code::name, communicator.number);
    stream().add_text(name);
    stream().publish();
}

}  // namespace

void Definitions::start() {
    const Lock lock(mutex_);
    add_name(add(MPI_COMM_WORLD, describe(MPI_COMM_WORLD), no_parent), "MPI_COMM_WORLD");
    add_name(add(MPI_COMM_SELF, describe(MPI_COMM_SELF), no_parent), "MPI_COMM_SELF");
}

std::uint32_t Definitions::define(Routine routine) {
    const Lock lock(mutex_);
    const RoutineInfo& info = info_of(routine);
    stream().add(Code::routine, ++routines_defined_);
    for (const char* text : {info.name, info_of(info.base).name, kind_of(info.family)}) {
        stream().add_text(text);
    }
    stream().publish();
    return routines_[index_of(routine)] = routines_defined_;
}

// Frees the group.
GroupId Definitions::define(MPI_Group group) {
    int size = 0;
    PMPI_Group_size(group, &size);
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    Vector<int> positions;
    Vector<int> members;
    GroupBuilder builder;
    if (positions.resize(size) && members.resize(size)) {
        std::iota(positions.begin(), positions.end(), 0);
        // Open MPI searches the world for each member.
        if (group != world) {
            PMPI_Group_translate_ranks(group, size, positions.data(), world, members.data());
        }
        for (const int member : group == world ? positions : members) {
            builder.add(member < 0 ? foreign : member);
        }
    }
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);

    const Group runs = builder.finish();
    if (all_in_world_.find(runs.id()) != nullptr) return runs.id();
    all_in_world_.set(runs.id(), std::none_of(runs.begin(), runs.end(),
                                              [](const Run& run) { return run.first == foreign; }));
    for (const Run& run : runs) {
        stream().add(Code::members, run.group, run.first, run.count, run.stride);
    }
    return runs.id();
}

Communicator Definitions::describe(MPI_Comm comm) {
    Communicator described{};
    MPI_Group group = MPI_GROUP_NULL;
    int inter = 0;
    PMPI_Comm_test_inter(comm, &inter);
    PMPI_Comm_rank(comm, &described.rank);
    (inter != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &described.peers);
    PMPI_Comm_group(comm, &group);
    described.local = define(group);
    if (inter != 0) {
        PMPI_Comm_remote_group(comm, &group);
        described.remote = define(group);
    }
    const bool* ours = all_in_world_.find(described.local);
    described.spans_world =
        inter == 0 && described.peers == job().ranks && ours != nullptr && *ours;
    return described;
}

// All members make the children of one parent in the same order, so counting those with equal
// groups tells them apart.
Communicator Definitions::add(const void* handle, Communicator made, std::uint64_t parent) {
    const auto [low, high] = std::minmax(made.local, made.remote);
    const std::uint64_t family = hash_word(high, hash_word(low, parent));
    std::uint64_t* siblings = siblings_.find_or_add(family);
    const bool counted = siblings != nullptr && parent != unseen_parent;
    made.id = hash_word(counted ? ++*siblings : 0, family);
    made.number = ++communicators_defined_;
    if (trace_file().is_open()) {
        stream().add(Code::communicator, made.number, made.id, made.local, made.remote);
        stream().publish();
    } else {
        siblings_.erase(family);
    }
    by_handle_.set(handle, made);
    ++era_;
    return made;
}

Communicator Definitions::find(const Call& call, const void* handle) {
    const Lock lock(mutex_);
    if (const Communicator* known = by_handle_.find(handle)) return *known;
    if (!call.has(Role::window)) return add(handle, describe(call.comm()), unseen_parent);
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Win_get_group(call.window(), &group);
    Communicator described{};
    described.local = define(group);
    return add(handle, described, unseen_parent);
}

void Definitions::follow(const Call& call, LastUsed& last) {
    const bool makes_comm = call.new_comm() != MPI_COMM_NULL;
    const bool makes_window = call.new_window() != MPI_WIN_NULL;
    const bool names = call.routine() == Routine::Comm_set_name;
    if (!makes_comm && !makes_window && !names) return;
    const Communicator parent = call.comm() != MPI_COMM_NULL ? used_by(call, last) : Communicator{};

    const Lock lock(mutex_);
    const Routine base = call.info().base;
    if (names) {
        add_name(parent, call.text().c_str());
    } else if (makes_window) {
        add(call.new_window(), parent, parent.id);
    } else if (base == Routine::Comm_dup || base == Routine::Comm_dup_with_info) {
        // The result of MPI_Comm_idup may not be asked anything yet.
        add(call.new_comm(), parent, parent.id);
    } else {
        const Communicator made = describe(call.new_comm());
        const bool joins_two_parents = made.remote != no_group && parent.remote == no_group;
        add(call.new_comm(), made, joins_two_parents ? no_parent : parent.id);
    }
}

}  // namespace peerscope::shim::trace
