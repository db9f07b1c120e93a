#include "tools/profiler/listeners/critical_path/clocks.h"

#include "common/base/immortal.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/listeners/critical_path/gaps.h"

namespace peerscope::shim::critical {
namespace {

// docs/critical-path.md specifies the rows.
struct ThreadRow {
    Times times;
    std::uint32_t phase;
    std::uint32_t thread;
};

struct PhaseRow {
    Nanoseconds elapsed;
    Times process;
    Times critical;
    std::uint32_t phase;
    std::uint32_t threads;
};

struct Account {
    Vector<ThreadClock*> clocks;
    Vector<PhaseRow> phases;
    PhaseId wanted = stopped_phase;
    Nanoseconds since = 0;
    Moment reached;  // at `since`
};

Mutex mutex;  // taken before a thread's
Immortal<Account> account;
std::atomic<PhaseId> counted{stopped_phase};
std::atomic<bool> skips_serial{false};
std::atomic<int> open_regions{0};
pthread_key_t end_of_thread;

__thread ThreadClock* this_clock __attribute__((tls_model("initial-exec")));
__thread int busy_depth __attribute__((tls_model("initial-exec")));

void end_clock(void* clock) {
    static_cast<ThreadClock*>(clock)->turn_to(Activity::ended, monotonic_clock());
    this_clock = nullptr;
}

// Books what all threads have reached to the phase that ends, and begins the wanted one.
void settle(Nanoseconds when) {
    when = std::max(when, account->since);
    const PhaseId next = skips_serial && open_regions <= 0 ? stopped_phase : account->wanted;
    Moment reached;
    for (ThreadClock* clock : account->clocks) reached.merge(clock->change_phase(next, when));

    const PhaseId ending = counted.exchange(next);
    Vector<PhaseRow>& phases = account->phases;
    if (ending != stopped_phase && (ending < phases.size() || phases.resize(ending + 1))) {
        phases[ending].elapsed += when - account->since;
        phases[ending].process.add(reached.process.since(account->reached.process));
        phases[ending].critical.add(reached.path.length.since(account->reached.path.length));
    }
    account->since = when;
    account->reached = reached;
}

ThreadClock* free_clock(Activity activity, Nanoseconds when) {
    for (ThreadClock* clock : account->clocks) {
        if (clock->adopt(activity, counted, when)) return clock;
    }
    if (account->clocks.empty() && pthread_key_create(&end_of_thread, end_clock) != 0) {
        return nullptr;
    }
    auto* clock = create<ThreadClock>();
    if (clock == nullptr || !account->clocks.push_back(clock)) {
        destroy(clock);
        return nullptr;
    }
    clock->adopt(activity, counted, when);
    return clock;
}

}  // namespace

void ThreadClock::gain(const Times& times) {
    if (phase_ == stopped_phase || (phase_ >= own_.size() && !own_.resize(phase_ + 1))) return;
    own_[phase_].add(times);
    reached_.process.add(times);
    reached_.path.length.add(times);
    if (times.useful > 0) reached_.path.credit(job().rank, times.useful);
}

void ThreadClock::advance(Nanoseconds when) {
    if (activity_ != Activity::useful || when <= since_) return;
    gain({when - since_, when - since_, when - since_});
    since_ = when;
}

// Inside MPI or OpenMP, since_ is when the waiting ended. The rest is the runtime's own work.
void ThreadClock::switch_activity(Activity activity, Nanoseconds when) {
    advance(when);
    const Nanoseconds work = std::max<Nanoseconds>(when - since_, 0);
    if (activity == Activity::useful && activity_ == Activity::in_mpi) gain({0, 0, work});
    if (activity == Activity::useful && activity_ == Activity::in_openmp) gain({0, work, 0});
    activity_ = activity;
    since_ += work;
}

void ThreadClock::follow(const Path& path, Nanoseconds when) {
    advance(when);
    since_ = std::max(since_, std::min(path.when, when));
    if (phase_ != stopped_phase) reached_.path.merge(path);
}

void ThreadClock::turn_to(Activity activity, Nanoseconds when) {
    const Lock lock(mutex_);
    switch_activity(activity, when);
}

void ThreadClock::resume_after(const Path& path, Nanoseconds when) {
    const Lock lock(mutex_);
    follow(path, when);
    switch_activity(Activity::useful, when);
}

void ThreadClock::absorb(const Moment& moment, Nanoseconds when) {
    const Lock lock(mutex_);
    follow(moment.path, when);
    if (phase_ != stopped_phase) reached_.process.raise_to(moment.process);
}

void ThreadClock::merge_into(Moment& moment, Nanoseconds when) {
    const Lock lock(mutex_);
    advance(when);
    reached_.path.when = when;
    reached_.path.rank = job().rank;
    moment.merge(reached_);
}

Moment ThreadClock::change_phase(PhaseId phase, Nanoseconds when) {
    const Lock lock(mutex_);
    switch_activity(activity_, when);
    phase_ = phase;
    return reached_;
}

bool ThreadClock::adopt(Activity activity, PhaseId phase, Nanoseconds when) {
    const Lock lock(mutex_);
    if (activity_ != Activity::ended) return false;
    activity_ = activity;
    phase_ = phase;
    since_ = when;
    return true;
}

Vector<Times> ThreadClock::own_times() {
    const Lock lock(mutex_);
    Vector<Times> copy;
    copy.append(own_.data(), own_.size());
    return copy;
}

ThreadClock* own_clock(Activity activity) {
    if (this_clock != nullptr) return this_clock;
    const Lock lock(mutex);
    const Nanoseconds when = monotonic_clock();
    this_clock = free_clock(activity, when);
    if (this_clock == nullptr) return nullptr;
    pthread_setspecific(end_of_thread, this_clock);
    if (activity == Activity::useful && this_clock != account->clocks[0]) {
        // Nothing tells who started this thread. The first thread is the best guess.
        note(Gap::plain_threads);
        Moment start;
        account->clocks[0]->merge_into(start, when);
        this_clock->absorb(start, when);
    }
    return this_clock;
}

Busy::Busy() { ++busy_depth; }
Busy::~Busy() { --busy_depth; }
bool Busy::already() { return busy_depth > 0; }

void start_clocks(bool skip_serial_regions) {
    skips_serial = skip_serial_regions;
    own_clock();
}

void count_into(PhaseId phase, Nanoseconds when) {
    const Lock lock(mutex);
    account->wanted = phase;
    settle(when);
}

void shorten_phase(Nanoseconds duration) {
    const Lock lock(mutex);
    account->since += duration;
}

bool clocks_are_running() { return counted.load(std::memory_order_relaxed) != stopped_phase; }

void count_parallel_regions(int change) {
    const int before = open_regions.fetch_add(change);
    if (!skips_serial || (before != 0 && before + change != 0)) return;
    const Lock lock(mutex);
    settle(monotonic_clock());
}

Path save_clocks(Record& record) {
    const Lock lock(mutex);
    settle(monotonic_clock());
    const auto threads = static_cast<std::uint32_t>(account->clocks.size());

    Vector<PhaseRow> phase_rows;
    for (PhaseId phase = 0; phase < account->phases.size(); ++phase) {
        PhaseRow row = account->phases[phase];
        if (row.elapsed == 0) continue;
        row.phase = record.name(phase_name(phase));
        row.threads = threads;
        phase_rows.push_back(row);
    }
    record.add_section(Section::path_phases, phase_rows);

    Vector<ThreadRow> thread_rows;
    for (std::uint32_t thread = 0; thread < threads; ++thread) {
        const Vector<Times> own = account->clocks[thread]->own_times();
        for (PhaseId phase = 0; phase < own.size(); ++phase) {
            if (own[phase].outside_mpi == 0 && own[phase].outside_openmp == 0) continue;
            thread_rows.push_back({own[phase], record.name(phase_name(phase)), thread});
        }
    }
    record.add_section(Section::path_threads, thread_rows);
    return account->reached.path;
}

}  // namespace peerscope::shim::critical
