#include "ompi/rank_time.h"

#include <unistd.h>

#include "common/base/helper.h"
#include "common/collector/process_watch.h"
#include "common/sampler/sampler.h"
#include "ompi/monitor.h"
#include "ompi/parameters.h"
#include "ompi/pending.h"
#include "ompi/set_up.h"
#include "ompi/timer.h"

namespace peerscope {
namespace {

int ranks_per_processor() {
    const long processors = std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
    return static_cast<int>(opal_process_info.num_local_peers / processors + 1);
}

// Never destroyed, like the ledger.
struct Timing {
    RankTime& rank;
    SampledThread& first;
    pthread_key_t exit_key;
    Sampler sampler{rank, first, ranks_per_processor()};
    ProcessWatch process{};
    Text set_up{};
    Mutex mutex{};
    Vector<SampledThread*> spare{};
    int next_peer = 0;  // whose transport is to be looked at
};
Timing* timing = nullptr;
Nanoseconds entered_at = 0;  // since the machine started
Nanoseconds ran_before = 0;

template <typename Block>
Block* add_block(StateKind kind) {
    const Block zeros{};
    return static_cast<Block*>(ledger().add_state(kind, &zeros, sizeof zeros));
}

SampledThread* add_thread() {
    auto* time = add_block<ThreadTime>(StateKind::thread_time);
    if (time == nullptr) return nullptr;
    time->timer.serial = 1;
    return create<SampledThread>(*time, CallAccount(time->seen, time->timer));
}

// For a thread that cannot be inside MPI any more.
void close_if_left_open(ThreadTime& time) {
    if (!time.timer.is_inside()) return;
    ledger().add_caveat(
        "The application left an MPI call by an exception or a long jump, so the time in MPI is "
        "too low.");
    time.timer.close();
    // All that the thread has done since has passed for that call, and is taken back.
    Nanoseconds& spent = time.seen.spent[time.timer.call.activity % activity_count].exact;
    const Nanoseconds since =
        time.seen.wait.number == 0 ? 0 : monotonic_clock() - time.seen.wait.since;
    spent -= std::min(spent, since);
    if (&time != &timing->first.time) return;
    Sampled& sampled = timing->rank.sampled;
    const Nanoseconds taken = std::min(sampled.uses.mpi, since);
    sampled.uses.mpi -= taken;
    sampled.uses.computing += taken;
    sampled.error += since;
}

// The next new thread takes over the timer, and adds to its times.
void on_thread_exit(void* own) {
    auto* thread = static_cast<SampledThread*>(own);
    close_if_left_open(thread->time);
    this_thread.timer = &never_outside;
    thread->number = 0;
    const Lock lock(timing->mutex);
    timing->spare.push_back(thread);
}

Nanoseconds node_busy_if_first() {
    return opal_process_info.my_local_rank == 0 ? node_busy_time() : hidden;
}

void begin() {
    RankTime& rank = timing->rank;
    rank.yields = opal_progress_yield_when_idle ? 1 : 0;
    rank.node_busy[0] = node_busy_if_first();
    rank.at_start = timing->process.read(rank);
    rank.own.processor = 0;
    rank.sampled = {};
    for (SampledThread* thread = &timing->first; thread != nullptr; thread = thread->next) {
        thread->time.seen = {};
        thread->time.told.idle = 0;
    }
    const Nanoseconds started = from_clock_ticks(rank.at_start.started);
    const Nanoseconds age = read_clock(CLOCK_BOOTTIME) - started;
    rank.sampled.start_up = started < 0 || age < 0 ? hidden : age;
    rank.before_init =
        rank.sampled.start_up < 0 ? hidden : std::max<Nanoseconds>(entered_at - started, 0);
    rank.ran_before_init = ran_before;
    rank.began = rank.sampled.sampled_at = rank.sampled.due = monotonic_clock();
}

// Between two sessions nothing is sampled.
void go_on() {
    Sampled& sampled = timing->rank.sampled;
    sampled.due = monotonic_clock();
    const Nanoseconds gap = sampled.due - std::exchange(sampled.sampled_at, sampled.due);
    for (Nanoseconds* sum : {&sampled.uses.elapsed, &sampled.uses.computing, &sampled.error})
        *sum += gap;
}

void start_sampling() {
    // A poll that yields is slow anyway, and a wait may then have few of them.
    (opal_progress_yield_when_idle ? opal_progress_register
                                   : opal_progress_register_lp)(on_progress);
    if (timing->sampler.start()) return;
    timing->rank.began = 0;
    ledger().add_caveat("No thread could be started to measure the times, so they are missing.");
}

bool create_timing() {
    auto* rank = add_block<RankTime>(StateKind::rank_time);
    SampledThread* first = rank == nullptr ? nullptr : add_thread();
    pthread_key_t exit_key{};
    if (first == nullptr || pthread_key_create(&exit_key, on_thread_exit) != 0) return false;
    timing = create<Timing>(*rank, *first, exit_key);
    if (timing == nullptr) return false;
    const ProcNumbers own = own_proc_numbers();
    rank->process = own.process;
    first->number = rank->main_thread = own.thread;
    rank->ranks_on_node = static_cast<std::int32_t>(opal_process_info.num_local_peers) + 1;
    rank->wants_stacks = parameters.stacks != 0 ? 1 : 0;
    rank->is_dumpable = dumpable_flag();
    this_thread.timer = &first->time.timer;
    return true;
}

// Needs the lock.
SampledThread* free_thread() {
    Vector<SampledThread*>& spare = timing->spare;
    if (!spare.empty()) {
        SampledThread* thread = spare.back();
        spare.pop_back();
        return thread;
    }
    SampledThread* thread = add_thread();
    if (thread != nullptr) {
        thread->next = timing->first.next.load();
        timing->first.next = thread;
    }
    return thread;
}

}  // namespace

void note_entry() {
    if (entered_at == 0) {
        entered_at = read_clock(CLOCK_BOOTTIME);
        ran_before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
}

void note_io_component(const char* name) {
    if (timing != nullptr) std::strncpy(timing->rank.io.data(), name, timing->rank.io.size() - 1);
}

ServedKeys& served_keys() { return timing->rank.served; }

void start_timing() {
    rank_time::wraps = parameters.time != 0 && (timing != nullptr || create_timing());
    if (!is_timing()) return;
    find_request_layout();
    timing->rank.ended = 0;
    timing->rank.is_in_init = ompi_mpi_state == OMPI_MPI_STATE_INIT_STARTED ? 1 : 0;
    timing->rank.began == 0 ? begin() : go_on();
    start_sampling();
    wrap_waits();
    wrap_constructors();
}

void note_set_up() {
    if (!is_timing()) return;
    timing->set_up = set_up_facts();
    ledger().add_state(StateKind::set_up, timing->set_up.c_str(), timing->set_up.size());
}

void restart_timing() {
    if (!is_timing()) return;
    opal_progress_unregister(on_progress);
    timing->sampler.stop();
    timing->rank.is_in_init = 0;
    rank_time::look_for_transports(monotonic_clock());
    begin();
    start_sampling();
}

void stop_timing() {
    if (!is_timing() || timing->rank.ended != 0) return;
    RankTime& rank = timing->rank;
    const Nanoseconds now = monotonic_clock();
    timing->sampler.stop();
    if (this_thread.timer == &timing->first.time.timer) close_if_left_open(timing->first.time);
    if (rank_time::next_look_for_transports.exchange(INT64_MAX) != INT64_MAX) {
        note_transports(rank, 0, INT_MAX);
    }
    with_descriptors([&] {
        rank.at_end = timing->process.read(rank);
        rank.node_busy[1] = node_busy_if_first();
    });
    rank.ended = now;
}

void finish_timing() {
    if (!is_timing()) return;
    stop_timing();
    // Not at the start of MPI_Finalize, whose callbacks may yet end the calls of other threads.
    for (SampledThread* other = timing->first.next; other != nullptr; other = other->next) {
        close_if_left_open(other->time);
    }
    opal_progress_unregister(on_progress);
    unwrap_waits();
}

void time_finely() {
    if (is_timing()) timing->sampler.hurry();
}

void write_own(std::size_t bytes, void (*write)(void*), void* context) {
    const bool is_timed = this_thread.timer->call.state == CallWord::outside;
    const TimedScope scope(is_timed ? word_of(TimeKind::other) : CallWord{});
    write(context);
    if (timing == nullptr) return;
    ++timing->rank.own.writes;
    timing->rank.own.bytes_written += static_cast<std::int64_t>(bytes);
}

void lend_timer() {
    this_thread.timer = &never_outside;
    if (!is_timing()) return;
    const Lock lock(timing->mutex);
    SampledThread* thread = free_thread();
    if (thread == nullptr || pthread_setspecific(timing->exit_key, thread) != 0) return;
    thread->number = own_proc_numbers().thread;
    this_thread.timer = &thread->time.timer;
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
    for (const SampledThread* thread = &timing->first; thread != nullptr; thread = thread->next) {
        state.threads.push_back(&thread->time);
    }
    state.set_up.append(timing->set_up.c_str(), timing->set_up.size());
    return state;
}

}  // namespace peerscope
