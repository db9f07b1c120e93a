#include "common/collector/time_profile.h"

#include "common/collector/profiler_state.h"
#include "common/format/frame.h"

namespace peerscope {
namespace {

using stored::RoutineRow;
using stored::SpanRow;

// Sums of overwritten memory may wrap, but must not overflow.
Nanoseconds sum(Nanoseconds one, Nanoseconds other) {
    return static_cast<Nanoseconds>(static_cast<std::uint64_t>(one) + other);
}

void merge(RoutineRow& row, const RoutineRow& more) {
    if (more.calls == 0) return;
    row.shortest = row.calls == 0 ? more.shortest : std::min(row.shortest, more.shortest);
    row.longest = std::max(row.longest, more.longest);
    row.calls += more.calls;
    row.total = sum(row.total, more.total);
    row.bytes += more.bytes;
}

class ProfileWriter {
public:
    ProfileWriter(const Reading& reading, const ProfilerState& state)
        : state_(state), clock_(state), routine_count_(state.routine_count) {
        for (const StateBlock* block : reading.state_blocks) {
            if (const auto* call = content<SharedCall>(*block, StateKind::thread)) {
                calls_.push_back(call);
            }
            const bool has_times =
                block->kind == StateKind::times || block->kind == StateKind::further_times;
            if (has_times && block->size == routine_count_ * sizeof(SharedTimes) + sizeof(Owner)) {
                tables_.push_back(reinterpret_cast<const SharedTimes*>(block + 1));
            }
        }
        name_of_routine_.resize(routine_count_);
        name("", 0);
    }

    // False if the first thread's times are in private memory: all its time would seem computing.
    bool add_phase(const SharedPhase& phase, std::size_t name_room) {
        Vector<RoutineRow> rows;
        if (!rows.resize(routine_count_) || name_of_routine_.size() != routine_count_) return false;
        SpanRow span{clock_.length(phase.elapsed), 0, phase.visits, 0, 0};
        if (phase.since != 0) span.elapsed += age(phase.since);
        bool has_first_thread = false;
        for (const SharedTimes* table : tables_) {
            const Owner& owner = *reinterpret_cast<const Owner*>(table + routine_count_);
            if (owner.phase != phase.id || phase.id == SharedPhase::stopped) continue;
            has_first_thread = has_first_thread || owner.thread == 0;
            const bool is_current = phase.since != 0 && owner.thread < calls_.size();
            add_thread(table, is_current ? calls_[owner.thread] : nullptr, rows, span);
        }
        if (!has_first_thread && phase.id != SharedPhase::stopped) return false;

        span.phase = name(reinterpret_cast<const char*>(&phase + 1), name_room);
        spans_.push_back(span);
        for (std::size_t routine = 0; routine < routine_count_; ++routine) {
            if (rows[routine].calls == 0) continue;
            rows[routine].routine = routine_name(routine);
            rows[routine].phase = span.phase;
            routines_.push_back(rows[routine]);
        }
        return true;
    }

    Text finish(const RankInfo& origin, const Text& facts) {
        if (spans_.empty()) return {};
        Frame frame(SnapshotType::profiler, origin);
        frame.add(routines_);
        frame.add(spans_);
        frame.add(Section::facts, facts);
        frame.add(Section::names, names_);
        return frame.finish();
    }

private:
    using Owner = SharedTimesOwner;

    // The recording ends where MPI_Finalize or MPI_Abort begins.
    [[nodiscard]] Nanoseconds age(std::int64_t since) const {
        const bool is_over = state_.ending_routine != no_routine;
        return std::max<Nanoseconds>(
            clock_.since(since) - (is_over ? clock_.since(state_.ending_since) : 0), 0);
    }

    // A call that has not returned counts up to now, or a hang would seem to be computing.
    void add_thread(const SharedTimes* table, const SharedCall* call, Vector<RoutineRow>& rows,
                    SpanRow& span) const {
        RoutineRow all{};
        const auto add = [&](std::size_t routine, const RoutineRow& more) {
            merge(rows[routine], more);
            merge(all, more);
        };
        for (std::size_t routine = 0; routine < routine_count_; ++routine) {
            const auto& [calls, total, shortest, longest, bytes] = table[routine];
            if (calls == 0) continue;
            add(routine, {calls, clock_.length(total), clock_.length(std::min(shortest, longest)),
                          clock_.length(longest), bytes, 0, 0});
        }
        if (call != nullptr && call->inside != 0 && call->since != 0 &&
            call->routine < routine_count_) {
            const Nanoseconds time = age(call->since);
            add(call->routine, {1, time, time, time, 0, 0, 0});
        }
        // A call that returns while its rank is being read may be seen twice.
        span.in_mpi = std::max(span.in_mpi, std::min(all.total, span.elapsed));
        span.threads += all.calls > 0 ? 1 : 0;
    }

    std::uint32_t name(const char* text, std::size_t room) {
        names_.append(text, strnlen(text, room)).append("", 1);
        return name_count_++;
    }

    std::uint32_t routine_name(std::size_t routine) {
        const RoutineName& text = meanings_of(state_)[routine].name;
        std::uint32_t& position = name_of_routine_[routine];
        if (position == 0) position = name(text.data(), text.size());
        return position;
    }

    const ProfilerState& state_;
    ProfilerClock clock_;
    std::size_t routine_count_;
    Vector<const SharedCall*> calls_;  // by the thread's number
    Vector<const SharedTimes*> tables_;
    Vector<RoutineRow> routines_;
    Vector<SpanRow> spans_;
    Text names_;
    std::uint32_t name_count_ = 0;
    Vector<std::uint32_t> name_of_routine_;
};

}  // namespace

Text time_profile(const Reading& reading, bool ended) {
    const ProfilerState* state = profiler_state(reading);
    if (state == nullptr) return {};
    ProfileWriter writer(reading, *state);
    bool is_whole = true;
    for (const StateBlock* block : reading.state_blocks) {
        if (block->kind == StateKind::times_left_out) is_whole = false;
        const auto* phase = content<SharedPhase>(*block, StateKind::phase);
        if (phase == nullptr || phase->visits == 0) continue;
        is_whole = writer.add_phase(*phase, block->size - sizeof *phase) && is_whole;
    }
    Text facts;
    add_fact(facts, "collected", ended ? "ended" : "running");
    if (!is_whole) add_fact(facts, "partial", "1");
    return writer.finish(reading.origin, facts);
}

}  // namespace peerscope
