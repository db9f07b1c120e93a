#include "tools/profiler/listeners/critical_path/clocks.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {

PEERSCOPE_THREAD_LOCAL ThreadState own_state;

namespace {

struct PhaseGrowth {
    Nanoseconds elapsed;
    Times process;
    Times critical;
};

struct Account {
    Vector<ThreadClock*> clocks;
    Vector<PhaseGrowth> phases;
    PhaseId wanted = stopped_phase;
    Counting counting{false, stopped_phase, 0};
    Nanoseconds since = 0;
    Paths reached;  // at `since`
};

Mutex mutex;  // taken before a thread's
Immortal<Account> account;
std::atomic<bool> skips_serial{false};
std::atomic<int> open_regions{0};
pthread_key_t end_of_thread;

void end_clock(void* clock) {
    const Nanoseconds when = monotonic_clock();
    discount_if_due(*static_cast<ThreadClock*>(clock), when);
    static_cast<ThreadClock*>(clock)->turn_to(Activity::ended, when);
    own_state.clock = nullptr;
}

// Books what all threads have reached to the phase that ends, and begins the wanted one.
void settle(Nanoseconds when) {
    when = std::max(when, account->since);
    const PhaseId next = skips_serial && open_regions <= 0 ? stopped_phase : account->wanted;
    Paths reached;
    const PhaseId ending = account->counting.phase;
    account->counting = {next != stopped_phase, next, job().rank};
    clocks_are_running = account->counting.is_running;
    for (ThreadClock* clock : account->clocks) clock->count_into(account->counting, reached, when);

    Vector<PhaseGrowth>& phases = account->phases;
    if (ending != stopped_phase && (ending < phases.size() || phases.resize(ending + 1))) {
        auto& [elapsed, process, critical] = phases[ending];
        elapsed += when - account->since;
        process = process.plus(reached.process.since(account->reached.process));
        critical = critical.plus(reached.path.length.since(account->reached.path.length));
    }
    account->since = when;
    account->reached = reached;
}

ThreadClock* free_clock(Activity activity, Nanoseconds when) {
    for (ThreadClock* clock : account->clocks) {
        if (clock->adopt(activity, account->counting, when)) return clock;
    }
    if (account->clocks.empty() && pthread_key_create(&end_of_thread, end_clock) != 0) {
        return nullptr;
    }
    auto* clock = create<ThreadClock>();
    if (clock == nullptr || !account->clocks.push_back(clock)) {
        destroy(clock);
        return nullptr;
    }
    clock->adopt(activity, account->counting, when);
    return clock;
}

}  // namespace

ThreadClock* start_own_clock(Activity activity, Nanoseconds since) {
    const Lock lock(mutex);
    const Nanoseconds when = since != never ? since : monotonic_clock();
    own_state.clock = free_clock(activity, when);
    if (own_state.clock == nullptr) return nullptr;
    pthread_setspecific(end_of_thread, own_state.clock);
    if (activity == Activity::useful && own_state.clock != account->clocks[0]) {
        // Nothing tells who started this thread. The first thread is the best guess.
        note(Gap::plain_threads);
        Paths start;
        account->clocks[0]->merge_into(start, when);
        own_state.clock->absorb(start, when);
    }
    return own_state.clock;
}

void start_clocks(bool skip_serial_regions, Nanoseconds when) {
    skips_serial = skip_serial_regions;
    if (own_state.clock == nullptr) start_own_clock(Activity::useful, when);
    count_into(stopped_phase, when);
    if (own_state.clock != nullptr) discount_processor_wait(*own_state.clock, monotonic_clock());
    const Lock lock(mutex);
    for (ThreadClock* clock : account->clocks) clock->reset();
    account->phases = {};
    account->reached = {};
    ++clock_starts;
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

    Vector<stored::PathPhaseRow> phase_rows;
    for (PhaseId phase = 0; phase < account->phases.size(); ++phase) {
        const auto& [elapsed, process, critical] = account->phases[phase];
        if (elapsed == 0) continue;
        phase_rows.push_back({elapsed, process.useful, process.outside_mpi, process.outside_openmp,
                              critical.useful, critical.outside_mpi, critical.outside_openmp,
                              record.name(phase_name(phase)), threads});
    }
    record.add(phase_rows);

    Vector<stored::PathThreadRow> thread_rows;
    for (std::uint32_t thread = 0; thread < threads; ++thread) {
        const Vector<Times> own = account->clocks[thread]->own_times();
        for (PhaseId phase = 0; phase < own.size(); ++phase) {
            const auto [useful, outside_mpi, outside_openmp] = own[phase];
            if (outside_mpi == 0 && outside_openmp == 0) continue;
            thread_rows.push_back(
                {useful, outside_mpi, outside_openmp, record.name(phase_name(phase)), thread});
        }
    }
    record.add(thread_rows);

    stored::PathProcessorRow waits{};
    for (ThreadClock* clock : account->clocks) {
        const auto [all, at_work] = clock->processor_waits();
        waits = {waits.waited + all, waits.at_work + at_work};
    }
    if (ProcessorWatch::is_shown()) record.add(waits);
    return account->reached.path;
}

}  // namespace peerscope::shim::critical
