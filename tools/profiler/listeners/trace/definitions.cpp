#include "tools/profiler/listeners/trace/definitions.h"

#include "tools/profiler/listeners/trace/trace_file.h"

namespace peerscope::shim::trace {
namespace {

// Then all are forgotten, and stored again at their next use.
constexpr std::size_t most_groups = 4096;

Writer writer() { return Writer(trace_file().definitions()); }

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

}  // namespace

Immortal<Definitions> definitions;

std::uint32_t Definitions::define(Routine routine) {
    const Lock lock(mutex_);
    const RoutineInfo& info = info_of(routine);
    writer()
        .add(Code::routine, ++routines_defined_)
        .add_text(info.name)
        .add_text(info_of(info.base).name)
        .add_text(kind_of(info.family));
    return routines_[index_of(routine)] = routines_defined_;
}

GroupId Definitions::define(Members& members) {
    const GroupId id = members.id();
    if (groups_.find(id) != nullptr) return id;
    if (groups_.size() == most_groups) groups_ = {};
    groups_.set(id, true);
    GroupBuilder builder;
    for (const Run& run : members.add_to(builder)) {
        writer().add(Code::members, run.group, run.first, run.count, run.stride);
    }
    return id;
}

std::uint32_t Definitions::define(Communicator& communicator) {
    const Lock lock(mutex_);
    if (communicator.stored_as != 0) return communicator.stored_as;
    const GroupId local = define(*communicator.members);
    const GroupId remote = communicator.is_inter() ? define(*communicator.peers) : no_group;
    writer().add(Code::communicator, ++communicators_defined_, communicator.id, local, remote);
    return communicator.stored_as = communicators_defined_;
}

void Definitions::name(Communicator& communicator, const char* name) {
    const std::uint32_t number = number_of(communicator);
    const Lock lock(mutex_);
    writer().add(Code::name, number).add_text(name);
}

}  // namespace peerscope::shim::trace
