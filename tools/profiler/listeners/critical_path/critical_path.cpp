#include "tools/profiler/listeners/critical_path/critical_path.h"

#include <sys/resource.h>

#include <cstdio>

#include "tools/profiler/core/agreement.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/listeners/critical_path/calls.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/critical_path/openmp/tool.h"
#include "tools/profiler/listeners/critical_path/waits.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace critical {
namespace {

struct CallCounts {
    std::int64_t send, receive, nonblocking, collective, test, wait, persistent;

    void add(const RoutineInfo& routine) {
        const Family family = routine.family;
        if (routine.form == Form::persistent || family == Family::start) {
            ++persistent;
        } else if (routine.form == Form::nonblocking) {
            ++nonblocking;
        } else {
            if (family == Family::send || family == Family::send_receive) ++send;
            if (family == Family::receive || family == Family::send_receive) ++receive;
            if (family == Family::collective || family == Family::neighbour) ++collective;
            if (family == Family::test) ++test;
            if (family == Family::wait) ++wait;
        }
    }
};

struct RankRow {
    CallCounts calls;
    Nanoseconds finalized;  // on the shared clock; 0 if the clocks were not running then
    std::int64_t peak_bytes;
    std::int64_t follows_openmp;
};

// The application's callbacks may call MPI inside MPI.
struct Caller {
    std::array<Visit, 4> visits;
    std::size_t depth = 0;
    Polling polling;
};

__thread Caller* this_caller __attribute__((tls_model("initial-exec")));

std::int64_t peak_bytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return std::int64_t{usage.ru_maxrss} * 1024;
}

double seconds(Nanoseconds time) { return static_cast<double>(time) / 1e9; }

class CriticalPath final : public Listener {
public:
    [[nodiscard]] bool needs_monotonic_clock() const override { return true; }
    [[nodiscard]] const char* feature() const override { return "critical path 1"; }

    bool start() override {
        if (!all_ranks_have(feature(), "the critical path")) return false;
        if (!post().open()) {
            warn("Off: the critical path. MPI gave it no communicator.");
            return false;
        }
        has_key_ = pthread_key_create(&end_of_thread_, [](void* caller) {
                       destroy(static_cast<Caller*>(caller));
                       this_caller = nullptr;
                   }) == 0;
        start_communicators();
        start_clocks(switch_setting("skip_serial"));
        return true;
    }

    [[nodiscard]] bool watches(Routine routine) const override {
        const Family family = info_of(routine).family;
        return (family != Family::other && family != Family::control) ||
               routine == Routine::Cancel || routine == Routine::Request_free;
    }

    void before(Call& call) override {
        if (Busy::already()) return;
        const Busy busy;
        Caller* caller = own_caller();
        if (caller == nullptr) return note(Gap::lost_clock);
        if (caller->depth++ >= caller->visits.size()) return note(Gap::lost_clock);
        Visit& visit = caller->visits[caller->depth - 1];
        visit.clock = own_clock();
        if (visit.clock == nullptr) return note(Gap::lost_clock);
        visit.start = call.start();
        visit.arrived.length = {};
        visit.arrived.when = never;
        visit.clock->turn_to(Activity::in_mpi, call.start());
        const Lock lock(post().mutex);
        enter_call(call, visit);
    }

    void after(Call& call) override {
        Caller* caller = this_caller;
        if (Busy::already() || caller == nullptr || caller->depth == 0) return;
        const Busy busy;
        if (--caller->depth >= caller->visits.size()) return;
        Visit& visit = caller->visits[caller->depth];
        if (visit.clock == nullptr) return;
        {
            const Lock lock(post().mutex);
            leave_call(call, visit);
            if (clocks_are_running()) {
                counts_.add(call.info());
                waits_.add(call, visit.arrived, caller->polling);
            }
        }
        const Nanoseconds when = now();
        visit.clock->resume_after(visit.arrived, when);
        if (caller->depth > 0) visit.clock->turn_to(Activity::in_mpi, when);
    }

    void phase_changed(PhaseId phase, Ticks when) override {
        if (Busy::already()) return;
        const Busy busy;
        count_into(phase, when);
    }

    void time_set_aside(Ticks duration) override {
        if (Busy::already()) return;
        const Busy busy;
        shorten_phase(duration);
    }

    void stop(Ticks when) override {
        if (clocks_are_running()) finalized_ = when + post().offset();
        phase_changed(stopped_phase, when);
    }

    void save(Record& record) override {
        // A signal handler has called MPI_Abort or exit while this thread holds our locks.
        if (Busy::already()) return;
        const Busy busy;
        const Path path = save_clocks(record);
        Vector<Share> shares;
        shares.append(path.shares.data(), path.share_count);
        record.add_section(Section::path_shares, shares);

        const Lock lock(post().mutex);
        waits_.save(record);
        Vector<RankRow> rank;
        rank.push_back({counts_, finalized_, peak_bytes(), follows_openmp() ? 1 : 0});
        record.add_section(Section::path_rank, rank);
        add_gap_caveats();
        add_openmp_caveat();
        print_if_asked(path);
    }

private:
    [[nodiscard]] Caller* own_caller() const {
        if (this_caller != nullptr) return this_caller;
        this_caller = create<Caller>();
        if (has_key_) pthread_setspecific(end_of_thread_, this_caller);
        return this_caller;
    }

    static void print_if_asked(const Path& path) {
        if (switch_setting("verbose")) {
            std::fprintf(stderr,
                         "peerscope: rank %d: critical path %.6f s, %llu clocks sent, clock offset "
                         "%+.6f s, OpenMP %s\n",
                         job().rank, seconds(path.length.useful),
                         static_cast<unsigned long long>(post().stamps_sent()),
                         seconds(-post().offset()), follows_openmp() ? "followed" : "not seen");
        }
        if (switch_setting("peak_memory")) {
            std::fprintf(stderr, "peerscope: rank %d: peak memory %.1f MB\n", job().rank,
                         static_cast<double>(peak_bytes()) / 1e6);
        }
    }

    pthread_key_t end_of_thread_{};
    bool has_key_ = false;
    Waits waits_;
    CallCounts counts_{};
    Nanoseconds finalized_ = 0;
};

}  // namespace
}  // namespace critical

bool wants_critical_path() {
    constexpr std::array settings{"critical_path", "skip_serial", "peak_memory", "verbose"};
    return std::any_of(settings.begin(), settings.end(), switch_setting);
}

Listener* make_critical_path() {
    return wants_critical_path() ? create<critical::CriticalPath>() : nullptr;
}

}  // namespace peerscope::shim
