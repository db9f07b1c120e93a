#include "common/collector/last_calls.h"

#include <cinttypes>

#include "common/collector/profiler_state.h"
#include "common/format/frame.h"

namespace peerscope {
namespace {

constexpr std::int32_t unknown = -1;
constexpr std::int32_t any_source = -1;  // Open MPI's value
constexpr std::int32_t stored_any_source = -2;

void find_peer(const Snapshot& counts, const SharedCall& call, stored::LastCallRow& record) {
    for (const CommunicatorInfo& info : counts.communicators) {
        const bool named = call.handle == info.handle ||
                           (call.handle == static_cast<std::uint32_t>(info.fortran_handle) &&
                            (call.handle != 0 || call.language != 0));
        if (info.handle == 0 || !named) continue;
        record.communicator = static_cast<std::int32_t>(&info - counts.communicators.begin());
        const Group peers = counts.group(info.remote != no_group ? info.remote : info.local);
        if (call.peer >= 0 && call.peer < peers.size()) record.peer = peers[call.peer];
        if (call.peer == any_source) record.peer = stored_any_source;
    }
}

Text calls_of(Reading& reading, const ProfilerState& state) {
    const ProfilerClock clock(state);
    const RoutineMeaning* meanings = meanings_of(state);
    Text records;
    Nanoseconds in_mpi = 0;
    bool first_thread = true;
    for (const StateBlock* state_block : reading.state_blocks) {
        if (const auto* counters = content<SharedTimes>(*state_block, StateKind::times)) {
            for (std::size_t index = 0; index < state_block->size / sizeof *counters; ++index) {
                in_mpi += clock.length(counters[index].total);
            }
        }
        const auto* shared = content<SharedCall>(*state_block, StateKind::thread);
        if (shared == nullptr) continue;
        SharedCall call = *shared;
        const bool first = std::exchange(first_thread, false);
        if (first && state.ending_routine != no_routine) {
            call = {static_cast<std::uint16_t>(state.ending_routine),
                    0,
                    1,
                    0,
                    0,
                    0,
                    state.ending_since};
        }
        if (call.since == 0 || call.routine >= state.routine_count) continue;

        const RoutineMeaning& meaning = meanings[call.routine];
        const std::uint32_t flags =
            meaning.flags | (call.inside != 0 ? RoutineMeaning::inside : 0U);
        stored::LastCallRow record{meaning.name, clock.since(call.since), flags, unknown, unknown,
                                   call.tag};
        if ((flags & (RoutineMeaning::has_communicator | RoutineMeaning::waits)) != 0) {
            find_peer(reading.counts, call, record);
        }
        if (first && call.inside != 0) in_mpi += record.age;
        records.append(&record, sizeof record);
    }
    if (state.times_are_partial == 0) {
        add_fact(reading.facts, "in_mpi", Text().format("%" PRId64, in_mpi).c_str());
    }
    return records;
}

}  // namespace

Text last_calls(Reading& reading) {
    const ProfilerState* state = profiler_state(reading);
    return state == nullptr ? Text() : calls_of(reading, *state);
}

}  // namespace peerscope
