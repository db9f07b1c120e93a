// The stopwatch's calls. stopwatch_polls.cpp has its tests and probes.
#include "common/ledger/stopwatch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/base/hash.h"

namespace peerscope {
namespace {

// While the short calls are under this part of the time, a rough figure will do.
constexpr Nanoseconds matters_one_in = 32;
constexpr Nanoseconds recent = 200'000'000;
constexpr std::int32_t sparse_stride = 2048;
// Otherwise a sample stands for about this much time. The error falls as samples pile up, so the
// most calls that it stands for can rise.
constexpr Nanoseconds time_per_sample = 200'000;
constexpr std::int32_t first_dense_stride = 64;
constexpr std::int32_t last_dense_stride = 512;
constexpr std::uint64_t samples_per_step = 2048;

// A first part that is longer was interrupted, and says nothing of the others.
constexpr Nanoseconds longest_first_part = 100'000;
// What a call spends in Open MPI's binding, outside the wrapper, and the most that is taken for it.
constexpr Nanoseconds binding = 15;
constexpr Nanoseconds longest_binding = 50;
// What a collective's slow path adds before it reads the clock.
constexpr Nanoseconds detour = 20;
// Measuring a gap takes a rare path, and one time in ten that misses a cache. If empty gaps counted
// as 0, those misses would add up to several percent of a flood of calls.
constexpr Nanoseconds least_gap = -12;

// After a large message is posted, so many calls are timed.
constexpr std::int32_t streak_per_message = 3;
constexpr std::int32_t longest_streak = 64;

constexpr Nanoseconds publishing_period = 2'000'000;

}  // namespace

Stopwatch::Stopwatch(ThreadTime& shared, const Settings& settings, std::uint64_t seed)
    : shared_(shared), settings_(settings), random_(seed) {}

void Stopwatch::reset(Timer& timer) {
    shared_ = {};
    sampling_ = {};
    polling_ = {};
    polling_.stride = 1;
    last_weighted_ = sampling_.began = read_clock();
    sampling_.first_gap = ShortCalls::unmeasured;
    // A program of few calls has nothing worth estimating.
    sampling_.stride = sparse_stride;
    set_countdown(timer, sparse_stride - 1);
    timer.poll_countdown = 0;
}

Stopwatch::Mark Stopwatch::read_clock() {
    ++shared_.clock_readings;
    return {now_ = settings_.clock(), credited_};
}

Nanoseconds Stopwatch::uncredited_since(const Mark& mark) const {
    return std::max<Nanoseconds>(now_ - mark.at - (credited_ - mark.credited), 0);
}

void Stopwatch::credit(Activity activity, Nanoseconds ThreadTime::Spent::*part,
                       Nanoseconds length) {
    shared_.spent[activity].*part += length;
    credited_ += length;
}

Nanoseconds Stopwatch::as_if_untimed(Nanoseconds measured) const {
    const Nanoseconds most = std::max(longest_first_part, 4 * sampling_.typical);
    return std::clamp<Nanoseconds>(measured - settings_.clock_cost, 0, most) + binding;
}

// `calls` are to pass before the next sample, but some may have to be timed all the same.
void Stopwatch::set_countdown(Timer& timer, std::int32_t calls) {
    const bool each = sampling_.streak > 0 || sampling_.in_gap || settings_.several_threads;
    timer.countdown = each ? 0 : calls;
    sampling_.deferred = each ? calls : 0;
}

void Stopwatch::open(Timer& timer, Role role) {
    timer.call |= call_bit::timed;
    role_ = role;
    caught_at_ = 0;
    shared_.activity = timer.activity();
    if (kind_of(timer.activity()) != TimeKind::poll) {
        shared_.polling_since = 0;
        shared_.routine = shared_.pending_listed = shared_.awaited.flags = 0;
    }
    shared_.since = now_;
}

Nanoseconds Stopwatch::close(Timer& timer) {
    read_clock();
    timer.call = 0;
    const Nanoseconds since = std::exchange(shared_.since, 0);
    const Nanoseconds length = since == 0 ? 0 : std::max<Nanoseconds>(now_ - since, 0);
    credit(shared_.activity, &ThreadTime::Spent::exact, length);
    return length;
}

void Stopwatch::start(Timer& timer, Turn turn) {
    // First, because whatever delays a call shortens its wait by as much.
    read_clock();
    if (kind_of(timer.activity()) == TimeKind::poll) return open(timer, Role::exact);
    if (std::exchange(sampling_.in_gap, false)) {
        const bool collective = kind_of(timer.activity()) == TimeKind::collective;
        const Nanoseconds ours = settings_.clock_cost + longest_binding + (collective ? detour : 0);
        sampling_.first_gap = std::max(uncredited_since(sampling_.began) - ours, least_gap);
    }
    const bool forced = turn == Turn::out_of_turn || sampling_.streak > 0;
    sampling_.streak = std::max(sampling_.streak - 1, 0);
    ++sampling_.timed;
    const std::int32_t left =
        (turn == Turn::due ? 0 : std::max(timer.countdown, 0)) + sampling_.deferred;
    set_countdown(timer, std::max(left - 1, 0));
    open(timer, left > 0 ? Role::exact : forced ? Role::forced_sample : Role::sample);
}

void Stopwatch::start_weighted(Timer& timer, std::int32_t calls) {
    read_clock();
    weight_ = calls;
    open(timer, Role::weighted);
}

void Stopwatch::catch_up(Timer& timer) {
    const bool is_timed = (timer.call & call_bit::timed) != 0;
    if (kind_of(timer.activity()) == TimeKind::poll || (is_timed && caught_at_ != 0)) return;
    read_clock();
    if (!is_timed) open(timer, Role::exact);
    caught_at_ = now_;
}

void Stopwatch::expect_large(Timer& timer) {
    sampling_.streak = std::min(sampling_.streak + streak_per_message, longest_streak);
    set_countdown(timer, std::max(timer.countdown, 0) + sampling_.deferred);
    polling_.large = std::min(polling_.large + 1, longest_streak);
    polling_.large_at = 0;
    polling_.stride = std::max(polling_.stride - std::exchange(timer.poll_countdown, 0), 1);
}

void Stopwatch::abandon() { shared_.since = 0; }

void Stopwatch::stop(Timer& timer) {
    const Nanoseconds length = close(timer);
    if (role_ == Role::exact) return;
    const Nanoseconds first_part =
        as_if_untimed(caught_at_ == 0 ? length : length - (now_ - caught_at_));
    if (role_ == Role::weighted) {
        const Nanoseconds others =
            std::min(first_part * (weight_ - 1), uncredited_since(last_weighted_));
        credit(shared_.activity, &ThreadTime::Spent::estimated, others);
        shared_.calls += static_cast<std::uint64_t>(weight_);
        last_weighted_ = {now_, credited_};
        return;
    }
    if (role_ == Role::sample) {
        Nanoseconds& typical = sampling_.typical;
        typical += typical == 0 ? first_part : (first_part - typical) / 8;
        sampling_.activity = shared_.activity;
    }
    end_block(sampling_.stride, role_ == Role::sample ? first_part : sampling_.typical);
    if (now_ - sampling_.published_at > publishing_period) publish_estimate(false);
    sampling_.stride = next_stride();
    sampling_.in_gap = true;
    set_countdown(timer, sampling_.stride - 1);
    // Afresh, so that this bookkeeping is not in the gap. It delays the application as a call does.
    const Nanoseconds before = now_;
    read_clock();
    credit(shared_.activity, &ThreadTime::Spent::exact, now_ - before);
    sampling_.began = {now_, credited_};
}

void Stopwatch::end_block(std::int32_t calls, Nanoseconds first_part) {
    Sampling& now = sampling_;
    const Nanoseconds length = uncredited_since(now.began);
    const Nanoseconds in_calls =
        std::min(first_part * std::max(calls - std::exchange(now.timed, 0), 0), length);
    now.estimate.add(
        {length, calls, std::exchange(now.first_gap, ShortCalls::unmeasured), in_calls});
    now.shares[now.activity] += in_calls;
    now.recent_length += now_ - now.began.at;
    now.recent_in_calls += in_calls;
    while (now.recent_length > recent) {
        now.recent_length /= 2;
        now.recent_in_calls /= 2;
    }
    ++now.samples;
    shared_.calls += static_cast<std::uint64_t>(calls);
}

// At random, so that no pattern of calls keeps in step with it.
std::int32_t Stopwatch::next_stride() {
    Nanoseconds mean = sparse_stride;
    if (sampling_.recent_in_calls * matters_one_in >= sampling_.recent_length) {
        const auto most = static_cast<Nanoseconds>(std::min<std::uint64_t>(
            first_dense_stride + sampling_.samples / samples_per_step, last_dense_stride));
        mean = std::clamp<Nanoseconds>(time_per_sample / (sampling_.typical + 1), 2, most);
    }
    random_ = hash_word(random_);
    return static_cast<std::int32_t>(mean / 2 + ((random_ >> 32U) * (mean + 1) >> 32U));
}

// Until the end, what has been published is never taken back, so that a pvar never falls.
void Stopwatch::publish_estimate(bool final) {
    auto& shares = sampling_.shares;
    const auto whole =
        static_cast<double>(std::accumulate(shares.begin(), shares.end(), Nanoseconds{}));
    const auto news = static_cast<double>(sampling_.estimate.total() - sampling_.published);
    sampling_.published_at = now_;
    if (whole <= 0 || (news < 0 && !final)) return;
    for (Activity activity = 0; activity < activity_count; ++activity) {
        if (shares[activity] == 0) continue;
        Nanoseconds& estimated = shared_.spent[activity].estimated;
        const auto part =
            static_cast<Nanoseconds>(news * static_cast<double>(shares[activity]) / whole);
        sampling_.published += std::max(part, -estimated);
        estimated += std::max(part, -estimated);
        shares[activity] /= 2;
    }
}

void Stopwatch::settle(const Timer& timer) {
    read_clock();
    const std::int32_t left = std::max(timer.countdown, 0) + sampling_.deferred;
    sampling_.first_gap = ShortCalls::unmeasured;
    end_block(std::max(sampling_.stride - 1 - left, 0), sampling_.typical);
    publish_estimate(true);
}

}  // namespace peerscope
