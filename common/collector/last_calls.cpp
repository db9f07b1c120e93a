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

// When the thread's present wait began; 0 if it is not known to wait.
Nanoseconds waiting_since(const ThreadTime& thread, Nanoseconds now) {
    constexpr Nanoseconds longest_pause_in_loop = 200'000'000;
    const bool polls = thread.polling_since > 0 && thread.polled_at > now - longest_pause_in_loop;
    return std::clamp<Nanoseconds>(polls ? thread.polling_since : thread.since, 0, now);
}

// A call that has not polled for long has not been looked up on the stack.
const char* routine_of(const ThreadTime& thread, const Snapshot& counts) {
    const bool collective = thread.since > 0 && kind_of(thread.activity) == TimeKind::collective;
    const char* name = counts.label(
        LabelType::cause, thread.routine == 0 && collective ? thread.activity : thread.routine);
    return name[0] == '\0' || same_text(name, "unknown") ? "an MPI call" : name;
}

}  // namespace

void add_long_calls(Extras& extras, const Reading& reading) {
    const Nanoseconds now = monotonic_clock();
    const bool has_calls = !extras.calls.empty();
    const auto add = [&](const char* routine, Nanoseconds since, const Awaited& awaited) {
        const stored::LastCallRow row = row_of(reading.counts, routine, now - since, awaited);
        if (!has_calls) extras.calls.append(&row, sizeof row);
    };
    if (reading.time.rank == nullptr) return;
    if (const Nanoseconds ended = reading.time.rank->ended; ended > 0 && ended <= now) {
        return add("MPI_Finalize", ended, {});
    }
    std::uint32_t call = 0;
    for (const ThreadTime* thread : reading.time.threads) {
        const Nanoseconds since = waiting_since(*thread, now);
        if (since == 0) continue;
        add(routine_of(*thread, reading.counts), since, thread->awaited);
        const std::size_t count =
            std::min<std::size_t>(thread->pending_listed, thread->pending.size());
        for (std::size_t index = 0; index < count; ++index) {
            const stored::LastCallRow row = row_of(reading.counts, "", 0, thread->pending[index]);
            extras.pending.push_back(
                {call, row.flags, row.communicator, row.peer, row.tag, thread->search.total()});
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
