// The stopwatch's tests and probes, and the library's own polls. A loop of them is waiting, gaps
// and all, unless the gaps are long enough to be work.
#include <algorithm>
#include <utility>

#include "common/ledger/stopwatch.h"

namespace peerscope {
namespace {

constexpr Nanoseconds idle_gap = 2000;
// Of the library's own polls we see one in eight.
constexpr Nanoseconds idle_gap_elsewhere = 25'000;
constexpr Nanoseconds time_per_sample = 20'000;
constexpr std::int32_t longest_stride = 64;
constexpr Nanoseconds interrupts_one_in = 5;  // of a loop's time, at most
constexpr Nanoseconds large_is_news_for = 1'000'000'000;

// Reading the thread's usage is a system call, so it is kept for gaps that may hold a sleep, and
// for a reference to compare those with.
constexpr Nanoseconds shortest_sleep = 30'000;
constexpr Nanoseconds reference_lasts = 200'000;
constexpr Nanoseconds longest_busy_part = 100'000;  // of a gap in which it was preempted

}  // namespace

void Stopwatch::stop_poll(Timer& timer, bool found) {
    constexpr Activity activity = activity_of(TimeKind::poll);
    const Nanoseconds length = close(timer);
    const std::int32_t polls = polling_.stride;
    const Nanoseconds rest = uncredited_since({shared_.polled_at, polling_.last.credited});
    const Nanoseconds others = as_if_untimed(length) * (polls - 1);
    // The poll that ends a loop belongs to it, unless those passed over may have found something
    // too.
    const bool follows = polling_.last.at != 0 && (!found || polls == 1 || polling_.in_loop);
    polling_.in_loop = follows && (rest < polls * idle_gap + others ||
                                   was_off_processor(rest, polls, polling_.in_loop && !found));
    if (polling_.in_loop) {
        credit(activity, &ThreadTime::Spent::exact, rest);
        shared_.idle += rest + (length < idle_gap_elsewhere ? length : 0);
    } else {
        credit(activity, &ThreadTime::Spent::estimated, std::min(others, rest));
    }
    shared_.calls += static_cast<std::uint64_t>(polls);
    const bool is_new = !follows || shared_.polling_since == 0;
    if (found || is_new || !loop_outlasts(polling_.in_loop ? 0 : rest)) {
        begin_loop(found ? 0 : now_ - length);
    }
    if (!found) was_off_processor(0, 0, false);

    if (polling_.large_at == 0) polling_.large_at = now_;
    if (now_ - polling_.large_at > large_is_news_for) polling_.large = 0;
    if (found && polling_.large > 0) --polling_.large;
    const Nanoseconds period = std::max<Nanoseconds>((now_ - shared_.polled_at) / polls, 1);
    const auto wanted = static_cast<std::int32_t>(
        std::min<Nanoseconds>({time_per_sample / period, Nanoseconds{2} * polls, longest_stride}));
    polling_.stride = polling_.large > 0 || settings_.yields ? 1 : std::max(wanted, 1);
    timer.poll_countdown = polling_.stride - 1;
    shared_.polled_at = now_;
    polling_.last = {found ? 0 : now_, credited_};
}

void Stopwatch::poll_elsewhere() {
    const Mark before = std::exchange(polling_.elsewhere, read_clock());
    const Nanoseconds gap = uncredited_since(before);
    // Asleep, the thread has left the routine. It may lose its processor inside.
    const bool in_loop =
        before.at != 0 && (gap < idle_gap_elsewhere || was_off_processor(gap, INT32_MAX, true));
    if (in_loop) credit(activity_of(TimeKind::other), &ThreadTime::Spent::exact, gap);
    if (in_loop) shared_.idle += gap;
    if (shared_.polling_since == 0 || !loop_outlasts(in_loop ? 0 : gap)) {
        begin_loop(now_);
        shared_.awaited.flags = 0;
    }
    if (in_loop || settings_.yields) was_off_processor(0, 0, false);
    shared_.polled_at = now_;
    polling_.elsewhere.credited = credited_;
}

void Stopwatch::poll_in_call(Nanoseconds longest_idle) {
    // This reading delays nothing, so it is not counted as peerscope's cost.
    now_ = settings_.clock();
    const Nanoseconds before = std::max(std::exchange(polling_.in_call_at, now_), caught_at_);
    if (caught_at_ != 0 && now_ - before < longest_idle) shared_.idle += now_ - before;
}

void Stopwatch::begin_loop(Nanoseconds since) {
    shared_.routine = shared_.pending_listed = 0;
    shared_.polling_since = since;
    polling_.interrupted = 0;
}

// An interrupt looks like work, and must not make a loop that has hung for an hour seem new.
bool Stopwatch::loop_outlasts(Nanoseconds work) {
    polling_.interrupted += work;
    return work == 0 || interrupts_one_in * polling_.interrupted < now_ - shared_.polling_since;
}

// Whether the thread spent the gap asleep between its polls, or else lost its processor in a loop.
bool Stopwatch::was_off_processor(Nanoseconds gap, std::int32_t polls, bool was_waiting) {
    if (gap < shortest_sleep && now_ - polling_.usage_at < reference_lasts) return false;
    const Nanoseconds length = now_ - std::exchange(polling_.usage_at, now_);
    const ThreadUsage before = std::exchange(polling_.usage, settings_.usage());
    const ThreadUsage& after = polling_.usage;
    if (gap < shortest_sleep || length > gap + 2 * reference_lasts) return false;
    const Nanoseconds off = length - (after.processor - before.processor);
    if (after.sleeps - before.sleeps >= polls) return 4 * off >= 3 * gap;
    const bool preempted = after.sleeps == before.sleeps && 2 * off >= gap;
    return was_waiting && preempted && gap - off < longest_busy_part;
}

}  // namespace peerscope
