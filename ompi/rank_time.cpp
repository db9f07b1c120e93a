#include "ompi/rank_time.h"

#include <sys/resource.h>
#include <unistd.h>

#include "common/base/helper.h"
#include "common/collector/process_watch.h"
#include "ompi/monitor.h"
#include "ompi/parameters.h"
#include "ompi/pending.h"
#include "ompi/set_up.h"
#include "ompi/timer.h"

namespace peerscope {
namespace {

struct Loan {
    Stopwatch* stopwatch;
    Timer* borrower;  // null while it is spare
    Loan* next_spare;
};

// Never destroyed, like the ledger.
struct Timing {
    RankTime& rank;
    ProcessWatch process{};
    Text set_up{};
    Mutex mutex{};
    Vector<Loan*> loans{};
    Loan* first_spare = nullptr;
    int next_peer = 0;  // whose transport is to be looked at
    pthread_key_t exit_key{};
};
Timing* timing = nullptr;

template <typename Block>
Block* add_block(StateKind kind) {
    const Block zeros{};
    return static_cast<Block*>(ledger().add_state(kind, &zeros, sizeof zeros));
}

// For a thread that cannot be inside MPI any more.
bool note_if_left_open(const Timer& timer) {
    if (timer.call == 0) return false;
    ledger().add_caveat(
        "The application left an MPI call by an exception or a long jump, so the time in MPI is "
        "too low.");
    return true;
}

// Not at the start of MPI_Finalize, whose callbacks may yet end the calls of other threads.
void note_calls_left_open() {
    const Lock lock(timing->mutex);
    for (const Loan* loan : timing->loans) {
        if (loan->borrower != nullptr) note_if_left_open(*loan->borrower);
    }
}

// The next new thread takes over the stopwatch, and adds to its times.
void on_thread_exit(void* own_loan) {
    if (note_if_left_open(this_thread.timer)) abandon_call();
    const Lock lock(timing->mutex);
    auto* loan = static_cast<Loan*>(own_loan);
    loan->borrower = nullptr;
    loan->next_spare = std::exchange(timing->first_spare, loan);
    this_thread.timer = {};
}

Nanoseconds cost_of_clock() {
    std::array<Nanoseconds, 32> readings{};
    for (Nanoseconds& reading : readings) reading = monotonic_clock();
    Nanoseconds least = INT64_MAX;
    constexpr std::size_t run = 8;  // for a clock that is coarser than it is slow
    for (std::size_t index = run; index < readings.size(); ++index) {
        least = std::min(least, readings[index] - readings[index - run]);
    }
    return least / Nanoseconds{run};
}

ThreadUsage thread_usage() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return {read_clock(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
}

// /proc may number processes otherwise than getpid() does.
void find_own_numbers(RankTime& rank) {
    std::array<char, 64> link{};
    if (readlink("/proc/thread-self", link.data(), link.size() - 1) <= 0) return;
    const char* last = std::strrchr(link.data(), '/');
    rank.process = static_cast<std::int32_t>(std::strtol(link.data(), nullptr, 10));
    if (last != nullptr) rank.main_thread = static_cast<int>(std::strtol(last + 1, nullptr, 10));
}

Nanoseconds node_busy_if_first() {
    return opal_process_info.my_local_rank == 0 ? node_busy_time() : hidden;
}

void begin() {
    RankTime& rank = timing->rank;
    rank.yields = opal_progress_yield_when_idle ? 1 : 0;
    rank_time::settings.yields = opal_progress_yield_when_idle;
    // A poll that yields is slow anyway, and a wait may then have few of them.
    (opal_progress_yield_when_idle ? opal_progress_register
                                   : opal_progress_register_lp)(on_progress);
    rank.node_busy[0] = node_busy_if_first();
    rank.at_start = timing->process.read(rank.process, rank.main_thread);
    rank.began = monotonic_clock();
}

bool create_timing() {
    auto* rank = add_block<RankTime>(StateKind::rank_time);
    timing = rank == nullptr ? nullptr : create<Timing>(*rank);
    if (timing == nullptr || pthread_key_create(&timing->exit_key, on_thread_exit) != 0) {
        destroy(std::exchange(timing, nullptr));
        return false;
    }
    find_own_numbers(*rank);
    rank->clock_cost = cost_of_clock();
    rank_time::settings = {monotonic_clock, thread_usage, rank->clock_cost, false, false};
    return true;
}

// Needs the lock.
Loan* loan_for_thread() {
    if (void* own = pthread_getspecific(timing->exit_key)) return static_cast<Loan*>(own);
    if (Loan* spare = timing->first_spare)
        return std::exchange(timing->first_spare, spare->next_spare);
    auto* shared = add_block<ThreadTime>(StateKind::thread_time);
    if (shared == nullptr) return nullptr;
    auto* stopwatch = create<Stopwatch>(*shared, rank_time::settings,
                                        static_cast<std::uint64_t>(monotonic_clock()));
    auto* loan = create<Loan>(stopwatch, nullptr, nullptr);
    if (stopwatch != nullptr && loan != nullptr && timing->loans.push_back(loan)) return loan;
    destroy(stopwatch);
    destroy(loan);
    return nullptr;
}

}  // namespace

void start_timing() {
    rank_time::wraps = parameters.time != 0 && (timing != nullptr || create_timing());
    if (!is_timing()) return;
    find_request_layout();
    timing->rank.ended = 0;
    if (timing->rank.began == 0) {
        begin();
    } else {
        opal_progress_register_lp(on_progress);
    }
    this_thread.timer = {};
    lend_stopwatch();
    wrap_waits();
}

void note_set_up() {
    if (!is_timing()) return;
    timing->set_up = set_up_facts();
    ledger().add_state(StateKind::set_up, timing->set_up.c_str(), timing->set_up.size());
}

void restart_timing() {
    if (!is_timing()) return;
    opal_progress_unregister(on_progress);
    begin();
    rank_time::look_for_transports(timing->rank.began);
    if (Stopwatch* stopwatch = this_thread.timer.stopwatch) stopwatch->reset(this_thread.timer);
}

void stop_timing() {
    if (!is_timing() || timing->rank.ended != 0) return;
    RankTime& rank = timing->rank;
    const Nanoseconds now = monotonic_clock();
    Timer& timer = this_thread.timer;
    if (note_if_left_open(timer)) abandon_call();
    if (timer.stopwatch != nullptr) timer.stopwatch->settle(timer);
    timer.stopwatch = nullptr;
    if (rank_time::next_look_for_transports.exchange(INT64_MAX) != INT64_MAX) {
        note_transports(rank, 0, INT_MAX);
    }
    with_descriptors([&] {
        rank.at_end = timing->process.read(rank.process, rank.main_thread);
        rank.node_busy[1] = node_busy_if_first();
    });
    rank.ended = now;
}

void finish_timing() {
    if (!is_timing()) return;
    stop_timing();
    note_calls_left_open();
    opal_progress_unregister(on_progress);
    unwrap_waits();
}

Stopwatch* lend_stopwatch() {
    if (!is_timing() || timing->rank.ended != 0) return nullptr;
    Timer& timer = this_thread.timer;
    const Lock lock(timing->mutex);
    Loan* loan = loan_for_thread();
    if (loan == nullptr) return nullptr;
    const Vector<Loan*>& loans = timing->loans;
    const bool is_new = loan->stopwatch->now() == 0;
    if (loans.size() > 1 && !std::exchange(rank_time::settings.several_threads, true)) {
        // A store that the first thread overwrites only leaves it sampling a little longer.
        Timer* first = loans[0]->borrower;
        if (first != nullptr) __atomic_store_n(&first->countdown, 0, __ATOMIC_RELAXED);
    }
    if (is_new) loan->stopwatch->reset(timer);
    loan->borrower = &timer;
    pthread_setspecific(timing->exit_key, loan);
    return timer.stopwatch = loan->stopwatch;
}

void rank_time::look_for_transports(Nanoseconds now) {
    constexpr Nanoseconds soonest = 10'000'000;
    constexpr int most_peers = 4096;
    const Lock lock(timing->mutex);
    timing->next_peer = note_transports(timing->rank, timing->next_peer, most_peers);
    const Nanoseconds age = timing->next_peer == 0 ? now - timing->rank.began : 0;
    next_look_for_transports = now + std::max(age, soonest);
}

TimeState time_state() {
    TimeState state;
    if (timing == nullptr) return state;
    const Lock lock(timing->mutex);
    state.rank = &timing->rank;
    for (const Loan* loan : timing->loans) state.threads.push_back(&loan->stopwatch->shared());
    state.set_up.append(timing->set_up.c_str(), timing->set_up.size());
    return state;
}

}  // namespace peerscope
