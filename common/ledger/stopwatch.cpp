#include "common/ledger/stopwatch.h"

#include <algorithm>
#include <utility>

#include "common/base/hash.h"

namespace peerscope {
namespace {

constexpr Nanoseconds microsecond = 1000;
constexpr Nanoseconds millisecond = 1000 * microsecond;

// A sample stands for about this much time, but for no more calls than `longest_stride`, on
// average.
constexpr Nanoseconds time_per_sample = 200 * microsecond;
constexpr std::int32_t longest_stride = 512;
// A first part that is longer was interrupted, and says nothing of the others.
constexpr Nanoseconds longest_first_part = 100 * microsecond;
// Estimates may run ahead of the clock, or make up for time gone by, by this much.
constexpr Nanoseconds slack = 2 * millisecond;
// What a call spends in Open MPI's binding, outside the wrapper.
constexpr Nanoseconds binding = 10;

// Long calls come in runs, so after one, some more are timed from their start.
constexpr std::int32_t streak_after_long = 4;
constexpr std::int32_t longest_streak = 64;
constexpr Nanoseconds large_is_news_for = 1000 * millisecond;

// Polls with less than this between them are a loop that waits.
constexpr Nanoseconds idle_gap = 2 * microsecond;
constexpr Nanoseconds time_per_poll_sample = 20 * microsecond;
constexpr std::int32_t longest_poll_stride = 64;
// The same for the library's own polls, of which we see one in eight.
constexpr Nanoseconds idle_gap_elsewhere = 25 * microsecond;
constexpr Nanoseconds shortest_sleep = 30 * microsecond;
constexpr Nanoseconds reference_lasts = 200 * microsecond;

bool may_block(TimeKind kind) { return kind != TimeKind::post && kind != TimeKind::poll; }

}  // namespace

Stopwatch::Stopwatch(ThreadTime& shared, const Settings& settings, std::uint64_t seed)
    : shared_(shared), settings_(settings), random_(seed) {
    Timer unused;
    reset(unused);
}

void Stopwatch::reset(Timer& timer) {
    shared_ = {};
    paces_.fill({longest_stride, 1, 0, 0, 0, no_activity});
    timer.countdown = {};
    polls_ = elsewhere_ = {};
}

void Stopwatch::choose(Timer& timer, TimeKind kind) {
    Pace& pace = pace_of(kind);
    std::int32_t& countdown = timer.countdown_of(kind);
    if (kind == TimeKind::poll) {
        weight_ = pace.stride;
        countdown = 0;
    } else if (pace.streak > 0) {
        countdown = --pace.streak > 0 ? 0 : pace.kept;
    } else if (settings_.several_threads && may_block(kind)) {
        pace.stride = 1;
        countdown = 0;
    } else {
        // At random, so that no pattern of calls keeps in step with it. The first stride is long:
        // a program of few calls has nothing to estimate.
        const std::int32_t least = pace.activity == no_activity ? longest_stride : 0;
        random_ = hash_word(random_);
        const auto drawn = static_cast<std::int32_t>(random_ % (2 * pace.mean_stride - 1));
        weight_ = std::exchange(pace.stride, least + drawn + 1);
        pace.activity = timer.activity();
        countdown = pace.stride - 1;
    }
}

void Stopwatch::start(Timer& timer, Nanoseconds now) {
    timer.call |= call_bit::timed;
    caught_at_ = 0;
    shared_.activity = timer.activity();
    if (kind_of(timer.activity()) != TimeKind::poll) {
        shared_.polling_since = 0;
        shared_.routine = shared_.pending_count = shared_.awaited.flags = 0;
    }
    shared_.since = now;
}

void Stopwatch::catch_up(Timer& timer, Nanoseconds now) {
    const TimeKind kind = kind_of(timer.activity());
    if (kind == TimeKind::poll) return;
    if ((timer.call & call_bit::timed) == 0) {
        weight_ = 0;
        start(timer, now);
    }
    if (caught_at_ != 0) return;
    caught_at_ = now;
    ++shared_.clock_readings;
    time_next(timer, kind, std::max(streak_after_long - pace_of(kind).streak, 0));
}

void Stopwatch::abandon() {
    shared_.since = 0;
    weight_ = 1;
}

void Stopwatch::expect_large(Timer& timer) {
    large_at_ = 0;
    for (const TimeKind kind : {TimeKind::wait, TimeKind::send}) time_next(timer, kind, 1);
    Pace& polls = pace_of(TimeKind::poll);
    polls.streak = std::min(polls.streak + 1, longest_streak);
    polls.stride = std::max(polls.stride - std::exchange(timer.countdown_of(TimeKind::poll), 0), 1);
}

void Stopwatch::time_next(Timer& timer, TimeKind kind, std::int32_t calls) {
    Pace& pace = pace_of(kind);
    if (calls == 0) return;
    if (pace.streak == 0) pace.kept = std::exchange(timer.countdown_of(kind), 0);
    pace.streak = std::min(pace.streak + calls, longest_streak);
}

Nanoseconds Stopwatch::end_call(Timer& timer, Nanoseconds now) {
    timer.call = 0;
    shared_.calls += static_cast<std::uint64_t>(weight_);
    shared_.clock_readings += 2;
    const Nanoseconds since = std::exchange(shared_.since, 0);
    return since == 0 ? 0 : std::max<Nanoseconds>(now - since, 0);
}

void Stopwatch::stop(Timer& timer, Nanoseconds now) {
    const Activity activity = shared_.activity;
    const Nanoseconds length = end_call(timer, now);
    credit_exact(activity, length, now);
    const std::int32_t others = std::exchange(weight_, 1) - 1;
    if (others < 0) return;
    Pace& pace = pace_of(kind_of(activity));
    // With a stride of 1, every call is a sample.
    if (others == 0 && pace.mean_stride > 1) return;
    const Nanoseconds measured = caught_at_ == 0 ? length : length - (now - caught_at_);
    const Nanoseconds first_part =
        std::max<Nanoseconds>(measured - settings_.clock_cost, 0) + binding;
    const Nanoseconds most = std::max(longest_first_part, 4 * pace.typical);
    credit_estimate(activity, std::min(first_part, most) * others, now);
    adapt(pace, std::min(first_part, most));
}

void Stopwatch::adapt(Pace& pace, Nanoseconds first_part) {
    pace.typical += pace.typical == 0 ? first_part : (first_part - pace.typical) / 4;
    const Nanoseconds wanted = time_per_sample / std::max<Nanoseconds>(pace.typical, 1);
    const Nanoseconds gradual =
        std::clamp<Nanoseconds>(wanted, pace.mean_stride / 4, Nanoseconds{2} * pace.mean_stride);
    pace.mean_stride =
        static_cast<std::int32_t>(std::clamp<Nanoseconds>(gradual, 1, longest_stride));
}

void Stopwatch::stop_poll(Timer& timer, Nanoseconds now, bool found) {
    constexpr Activity activity = activity_of(TimeKind::poll);
    const Nanoseconds length = end_call(timer, now);
    const std::int32_t polls = std::exchange(weight_, 1);
    credit_exact(activity, length, now);
    const Nanoseconds rest = now - polls_.at - (credited_ - polls_.credited);
    const Nanoseconds each = std::min(length, longest_first_part);
    // The poll that ends a loop belongs to it too, unless others before it may have found
    // something.
    const bool in_loop =
        polls_.at != 0 && (!found || polls == 1) &&
        (rest < polls * idle_gap + (polls - 1) * each || was_off_processor(rest, now));
    if (in_loop) {
        credit_exact(activity, std::max<Nanoseconds>(rest, 0), now);
    } else {
        const Nanoseconds inside = std::max<Nanoseconds>(each - settings_.clock_cost, 0) + binding;
        credit_estimate(activity, inside * (polls - 1), now);
    }
    if (found || !in_loop) shared_.polling_since = shared_.routine = shared_.pending_count = 0;
    if (!found && shared_.polling_since == 0) shared_.polling_since = now - length;
    if (!found) was_off_processor(0, now);

    Pace& pace = pace_of(TimeKind::poll);
    if (large_at_ == 0) large_at_ = now;
    if (now - large_at_ > large_is_news_for) pace.streak = 0;
    if (found && pace.streak > 0) --pace.streak;
    const Nanoseconds period = std::max<Nanoseconds>((now - shared_.polled_at) / polls, 1);
    const Nanoseconds wanted =
        std::min<Nanoseconds>({time_per_poll_sample / period, 2 * polls, longest_poll_stride});
    pace.stride = pace.streak > 0 || settings_.yields ? 1 : std::max(static_cast<int>(wanted), 1);
    timer.countdown_of(TimeKind::poll) = pace.stride - 1;
    shared_.polled_at = now;
    polls_ = {found ? 0 : now, credited_};
}

void Stopwatch::poll_elsewhere(Nanoseconds now) {
    ++shared_.clock_readings;
    const Nanoseconds gap = now - elsewhere_.at;
    // Asleep, the thread has left the routine. Only by yielding does it lose its processor inside.
    const bool in_loop = elsewhere_.at != 0 && credited_ == elsewhere_.credited &&
                         (gap < idle_gap_elsewhere ||
                          (settings_.yields && gap < 10 * slack && was_off_processor(gap, now)));
    if (in_loop) {
        credit_exact(activity_of(TimeKind::other), gap, now);
    } else {
        shared_.polling_since = now;
        shared_.routine = shared_.pending_count = shared_.awaited.flags = 0;
    }
    if (settings_.yields) was_off_processor(0, now);
    shared_.polled_at = now;
    elsewhere_ = {now, credited_};
}

// Reading the processor time is a system call, so it is kept for gaps that may hold a sleep.
bool Stopwatch::was_off_processor(Nanoseconds gap, Nanoseconds now) {
    if (gap < shortest_sleep && now - reference_.at < reference_lasts) return false;
    const auto before = std::exchange(reference_, {now, settings_.processor_time()});
    const Nanoseconds off = now - before.at - (reference_.processor - before.processor);
    return gap >= shortest_sleep && now - before.at < gap + 2 * reference_lasts &&
           4 * off >= 3 * gap;
}

void Stopwatch::settle(Timer& timer, Nanoseconds now) {
    for (std::size_t kind = 0; kind < time_kind_count; ++kind) {
        Pace& pace = paces_[kind];
        const std::int32_t left = pace.streak > 0 ? pace.kept : timer.countdown[kind];
        const std::int32_t passed = std::max(pace.stride - 1 - left, 0);
        if (pace.activity == no_activity) continue;
        shared_.calls += static_cast<std::uint64_t>(passed);
        credit_estimate(pace.activity, pace.typical * passed, now);
        pace.stride -= passed;
    }
}

void Stopwatch::credit_exact(Activity activity, Nanoseconds length, Nanoseconds now) {
    shared_.spent[activity].exact += length;
    credited_ += length;
    covered_ = std::max(covered_, now - length - slack) + length;
}

// No more than the time that has passed, and that no other call has been given.
void Stopwatch::credit_estimate(Activity activity, Nanoseconds length, Nanoseconds now) {
    covered_ = std::max(covered_, now - slack);
    const Nanoseconds given = std::max<Nanoseconds>(std::min(length, now + slack - covered_), 0);
    shared_.spent[activity].estimated += given;
    credited_ += given;
    covered_ += given;
}

}  // namespace peerscope
