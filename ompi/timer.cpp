#include "ompi/timer.h"

#include "ompi/pending.h"
#include "ompi/rank_time.h"

namespace peerscope {
namespace {

// The progress engine calls us at every eighth poll, unless it yields.
constexpr std::uint32_t polls_of_a_long_call = 6;
// The most time between two of those calls if no poll finds anything, and the same inside UCX.
constexpr Nanoseconds longest_idle = 12'000;
constexpr Nanoseconds longest_idle_in_ucx = 100'000;
// A wait is described when it has lasted so long, and again as often.
constexpr Nanoseconds description_period = 10'000'000;

Stopwatch* own_stopwatch() {
    Stopwatch* stopwatch = this_thread.timer.stopwatch;
    return stopwatch != nullptr ? stopwatch : lend_stopwatch();
}

// Whether a wait has entered a new period between two moments.
bool is_description_due(Nanoseconds since, Nanoseconds before, Nanoseconds now) {
    return since != 0 && now - since >= description_period &&
           (now - since) / description_period != (before - since) / description_period;
}

// UCX's own blocking calls poll a hundred times before they turn to the engine.
bool polls_seldom(const Timer& timer) {
    return !pml_shows_requests() && (timer.call & (call_bit::route | call_bit::envelope)) != 0;
}

std::uint32_t polls_that_show_length(const Timer& timer) {
    return timing_settings().yields || polls_seldom(timer) ? 1 : polls_of_a_long_call;
}

[[gnu::noinline]] void look_at_call(Timer& timer, bool becomes_long) {
    Stopwatch* stopwatch = own_stopwatch();
    if (stopwatch == nullptr) return;
    if (becomes_long) {
        stopwatch->catch_up(timer);
    } else {
        stopwatch->poll_in_call(polls_seldom(timer) ? longest_idle_in_ucx : longest_idle);
    }
    const Nanoseconds now = stopwatch->now();
    ThreadTime& shared = stopwatch->shared();
    if (is_description_due(shared.since, std::exchange(shared.looked_at, now), now)) {
        describe_wait(timer, shared);
    }
}

[[gnu::noinline]] void poll_elsewhere(const Timer& timer) {
    ThreadTime& shared = timer.stopwatch->shared();
    const Nanoseconds before = shared.polled_at;
    timer.stopwatch->poll_elsewhere();
    if (is_description_due(shared.polling_since, before, shared.polled_at)) {
        describe_wait(timer, shared);
    }
}

}  // namespace

void start_call(CallWord word, Turn turn) {
    Timer& timer = this_thread.timer;
    Stopwatch* stopwatch = own_stopwatch();
    timer.open(word);
    if (stopwatch != nullptr) return stopwatch->start(timer, turn);
    timer.countdown = timer.poll_countdown = INT32_MAX;
}

int stop_call(int status) {
    Timer& timer = this_thread.timer;
    if ((timer.call & call_bit::timed) != 0 && timer.stopwatch != nullptr) {
        timer.stopwatch->stop(timer);
        look_for_transports(timer.stopwatch->now());
    }
    timer.call = 0;
    return status;
}

int stop_poll(int status, bool found) {
    Timer& timer = this_thread.timer;
    if ((timer.call & call_bit::timed) != 0 && timer.stopwatch != nullptr) {
        const Timer notes = timer;
        ThreadTime& shared = timer.stopwatch->shared();
        const Nanoseconds before = shared.polled_at;
        timer.stopwatch->stop_poll(timer, found);
        if (is_description_due(shared.polling_since, before, shared.polled_at)) {
            describe_wait(notes, shared);
        }
    }
    timer.call = 0;
    return status;
}

void note_large_message() {
    Timer& timer = this_thread.timer;
    Stopwatch* stopwatch = own_stopwatch();
    if (stopwatch == nullptr) return;
    if (timer.call != 0) stopwatch->catch_up(timer);
    stopwatch->expect_large(timer);
}

void abandon_call() {
    Timer& timer = this_thread.timer;
    if (timer.stopwatch != nullptr) timer.stopwatch->abandon();
    timer.call = 0;
}

WeightedScope::WeightedScope(Activity activity, std::uint64_t weight)
    : outermost_(this_thread.timer.call == 0) {
    if (!outermost_) return;
    Stopwatch* stopwatch = own_stopwatch();
    this_thread.timer.open(activity);
    if (stopwatch == nullptr) return;
    stopwatch->start_weighted(this_thread.timer, static_cast<std::int32_t>(weight));
}

int on_progress() {
    Timer& timer = this_thread.timer;
    if (timer.call == 0) {
        if (timer.stopwatch != nullptr) poll_elsewhere(timer);
        return 0;
    }
    if (timer.activity() == activity_of(TimeKind::poll)) return 0;
    const std::uint32_t polls = ++timer.polls;
    const std::uint32_t long_from = polls_that_show_length(timer);
    if (polls >= long_from) look_at_call(timer, polls == long_from);
    return 0;
}

}  // namespace peerscope
