#include "common/collector/last_calls.h"

#include <cinttypes>
#include <cstdio>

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

stored::LastCallRow row_of(const Snapshot& counts, const char* routine, Nanoseconds age,
                           const Awaited& awaited) {
    stored::LastCallRow row{{},      age,     awaited.flags | RoutineMeaning::inside,
                            unknown, unknown, awaited.tag};
    static_cast<void>(std::snprintf(row.routine.data(), row.routine.size(), "%s", routine));
    if ((awaited.flags & RoutineMeaning::has_communicator) != 0) {
        find_peer(counts, {0, 0, 1, awaited.peer, awaited.tag, awaited.communicator, 0}, row);
    }
    return row;
}

// A call that has not polled for long has not been looked up on the stack.
const char* routine_of(const ThreadTime& thread, bool is_described, const Snapshot& counts) {
    const Cause known = thread.timer.call.routine;
    const char* name = counts.label(
        LabelType::cause, is_described && known == no_cause ? thread.told.routine : known);
    return name[0] == '\0' || same_text(name, "unknown") ? "an MPI call" : name;
}

}  // namespace

void add_long_calls(Extras& extras, const Reading& reading, const UsageLog& seen, bool has_ended) {
    if (reading.time.rank == nullptr) return;
    const RankTime& rank = *reading.time.rank;
    const Nanoseconds now = monotonic_clock() - present_stop(rank, seen, monotonic_clock());
    const bool has_calls = !extras.calls.empty();
    const auto add = [&](const char* routine, Nanoseconds since, const Awaited& awaited) {
        const stored::LastCallRow row =
            row_of(reading.counts, routine, now - std::clamp<Nanoseconds>(since, 0, now), awaited);
        if (!has_calls) extras.calls.append(&row, sizeof row);
    };
    if (rank.ended > 0 && rank.ended <= now) return add("MPI_Finalize", rank.ended, {});
    if (rank.is_in_init != 0) return add("MPI_Init", rank.began, {});
    std::uint32_t call = 0;
    for (const ThreadTime* thread : reading.time.threads) {
        const std::uint64_t wait = thread->timer.wait();
        const bool is_seen = wait != 0 && wait == thread->seen.wait.number;
        const bool is_described = wait != 0 && wait == thread->told.described;
        // While a rank lives, the notes of a short call may change as they are read.
        if (!is_seen && !(has_ended && thread->timer.is_inside())) continue;
        add(routine_of(*thread, is_described, reading.counts),
            is_seen ? thread->seen.wait.since : now,
            is_described ? thread->told.awaited : awaited_in(thread->timer));
        const ThreadTime::Told& told = thread->told;
        const std::size_t count = std::min<std::size_t>(told.pending_listed, told.pending.size());
        for (std::size_t index = 0; is_described && index < count; ++index) {
            const stored::LastCallRow row = row_of(reading.counts, "", 0, told.pending[index]);
            extras.pending.push_back(
                {call, row.flags, row.communicator, row.peer, row.tag, told.search.total()});
        }
        ++call;
    }
}

void add_abort(Extras& extras) {
    const stored::LastCallRow row{{"MPI_Abort"}, 0, RoutineMeaning::inside, unknown, unknown, 0};
    if (extras.calls.empty()) extras.calls.append(&row, sizeof row);
}

Text last_calls(Reading& reading) {
    const ProfilerState* state = profiler_state(reading);
    return state == nullptr ? Text() : calls_of(reading, *state);
}

}  // namespace peerscope
