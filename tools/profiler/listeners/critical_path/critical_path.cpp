#include "tools/profiler/listeners/critical_path/critical_path.h"

#include <sys/resource.h>

#include "common/base/output.h"
#include "tools/profiler/listeners/critical_path/followed_call.h"
#include "tools/profiler/listeners/critical_path/openmp/tool.h"
#include "tools/profiler/mpi/agreement.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace critical {
namespace {

// A call whose time is MPI's, but whose edges, if it has any, are not followed.
struct WithoutEdges {
    void before(FollowedCall& followed) {
        const Routine routine = followed.call.routine;
        if (followed.call.info().family == Family::partitioned) note(Gap::partitioned);
        if (routine == Routine::File_open) note(Gap::files);
        if (routine == Routine::Win_lock || routine == Routine::Win_lock_all) {
            note(Gap::passive_target);
        }
    }

    void after(FollowedCall& /*followed*/) {}
};

void add_call_counts(stored::PathRankRow& row) {
    for (std::size_t index = 0; index < routine_count; ++index) {
        const RoutineInfo& routine = routine_table[index];
        const Family family = routine.family;
        const std::int64_t calls = calls_followed[index];
        if (routine.form == Form::persistent || family == Family::start) {
            row.persistent += calls;
        } else if (routine.form == Form::nonblocking) {
            row.nonblocking += calls;
        } else {
            if (family == Family::send || family == Family::send_receive) row.send += calls;
            if (family == Family::receive || family == Family::send_receive) row.receive += calls;
            if (routine.is_collective()) row.collective += calls;
            if (family == Family::test) row.test += calls;
            if (family == Family::wait) row.wait += calls;
        }
    }
}

std::int64_t peak_bytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return std::int64_t{usage.ru_maxrss} * 1024;
}

double seconds(Nanoseconds time) { return static_cast<double>(time) / 1e9; }

void print_if_asked(const Path& path) {
    if (is_on(Option::verbose)) {
        say("rank %d: critical path %.6f s, %llu clocks sent, clock offset %+.6f s, OpenMP %s",
            job().rank, seconds(path.length.useful),
            static_cast<unsigned long long>(inbox->channel.sent()), seconds(-clock_offset),
            follows_openmp() ? "followed" : "not seen");
    }
    if (is_on(Option::peak_memory)) {
        say("rank %d: peak memory %.1f MB", job().rank, static_cast<double>(peak_bytes()) / 1e6);
    }
}

class CriticalPath final : public Listener {
public:
    [[nodiscard]] bool needs_monotonic_clock() const override { return true; }
    [[nodiscard]] const char* feature() const override { return "critical path 3"; }

    bool start() override {
        if (!all_ranks_have(feature(), "the critical path")) return false;
        if (!start_clock_sync() || !inbox->channel.open()) {
            warn("Off: the critical path. MPI gave it no communicator, or memory ran out.");
            return false;
        }
        run_in_finalize([] { inbox->channel.close(); });
        if (any_rank_has_own_wrappers()) inbox->allowance /= 50;
        clock_offset = measure_clock_offset();
        follow_requests(Following::pending);
        add_openmp_caveat();  // the loader cannot be asked at exit
        start_clocks(is_on(Option::skip_serial), monotonic_clock());
        // So that all clocks start at about the same time.
        holds_on_any_rank(false);
        begin_stretches({diverted.site, diverted.routine}, monotonic_clock());
        return true;
    }

    [[nodiscard]] Handler handler_for(const RoutineInfo& routine) const override {
        for (const auto find :
             {point_to_point_handler, collective_handler, epoch_handler, request_handler}) {
            if (const Handler handler = find(routine)) return handler;
        }
        const bool is_useful = routine.family == Family::other || routine.family == Family::control;
        return is_useful ? nullptr : follow_or_poll<WithoutEdges>(routine);
    }

    [[nodiscard]] ObservedPaths own_paths_for(Routine routine) const override {
        if (follows_requests != Following::pending) return {};
        return info_of(routine).completes_requests() ? request_paths(routine)
                                                     : point_to_point_paths(routine);
    }

    void phase_changed(PhaseId phase, Ticks when) override {
        if (Busy::already()) return;
        const Busy busy;
        if (ThreadClock* clock = own_state.clock) {
            discount_if_due(*clock, when);
            if (!clocks_are_running && when >= own_state.next_beat) skip_beats(*clock, when);
        }
        count_into(phase, when);
    }

    void time_set_aside(Ticks duration) override {
        if (Busy::already()) return;
        const Busy busy;
        shorten_phase(duration);
    }

    void stop(Ticks when) override {
        if (clocks_are_running) finalized_ = when + clock_offset;
        if (stage == Stage::finalizing && own_state.clock != nullptr && !Busy::already()) {
            const Busy busy;
            end_stretch(*own_state.clock, {diverted.site, Routine::Finalize}, when);
        }
        phase_changed(stopped_phase, when);
    }

    void save(Record& record) override {
        // A signal handler has called MPI_Abort or exit while this thread holds our locks.
        if (Busy::already() && is_ending()) leave_step();
        if (Busy::already()) return;
        const Busy busy;
        if (own_state.clock != nullptr) discount_if_due(*own_state.clock, monotonic_clock());
        const Path path = save_clocks(record);
        Vector<stored::PathShareRow> shares;
        for (std::uint32_t index = 0; index < path.share_count; ++index) {
            shares.push_back({path.shares[index].useful, path.shares[index].rank});
        }
        record.add(shares);
        save_waits(record);
        save_stretches(record);
        save_delays(record);
        stored::PathRankRow rank{};
        add_call_counts(rank);
        rank.finalized = finalized_;
        rank.peak_bytes = peak_bytes();
        rank.openmp = follows_openmp() ? 1 : 0;
        record.add(rank);
        add_gap_caveats();
        add_openmp_caveat();
        print_if_asked(path);
    }

private:
    Nanoseconds finalized_ = 0;
};

}  // namespace
}  // namespace critical

bool wants_critical_path() {
    constexpr std::array options{Option::critical_path, Option::skip_serial, Option::peak_memory,
                                 Option::verbose};
    return std::any_of(options.begin(), options.end(), is_on);
}

Listener* make_critical_path() {
    return wants_critical_path() ? create<critical::CriticalPath>() : nullptr;
}

Listener* start_critical_path_without_mpi(Nanoseconds when) {
    critical::start_clocks(is_on(Option::skip_serial), when);
    return create<critical::CriticalPath>();
}

}  // namespace peerscope::shim
