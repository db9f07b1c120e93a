#include "common/sampler/call_account.h"

#include <algorithm>
#include <utility>

namespace peerscope {
namespace {

// What a flood of calls owes is paid within so many samples, or not at all.
constexpr Nanoseconds longest_debt = 32;
// A loop is a wait as long as it polls this often, and works for at most this part of its time.
constexpr Nanoseconds longest_pause = 200'000'000;
constexpr Nanoseconds work_one_in = 5;

// A virtual machine may be interrupted this long before the moment that was asked for.
constexpr Nanoseconds early = 15'000;

// A timer that is being written, or has been overwritten, may hold anything.
Activity activity_in(const Timer& timer) {
    return timer.call.activity < activity_count ? timer.call.activity : no_activity;
}

}  // namespace

CallAccount::CallAccount(ThreadTime::Seen& seen, const Timer& timer)
    : seen_(&seen), before_(timer) {}

Reclaimed CallAccount::sample(const Timer& timer, Doing doing, const Interval& interval) {
    if (seen_->activity != no_activity) {
        ThreadTime::Spent& spent = seen_->spent[seen_->activity % activity_count];
        const bool is_same = timer.is_inside() && timer.serial == before_.serial;
        (is_same ? spent.exact : spent.estimated) += interval.length;
        if (before_.is_polling()) seen_->in_loops += interval.length;
        const std::size_t row = row_at(before_.serving.offset);
        if (row < most_served_rows) seen_->in_served[row] += interval.length;
    }
    const Reclaimed reclaimed{reclaim_bindings(timer, interval.length),
                              reclaim_naps(timer, interval.length)};
    // By the time that was due: the interrupt and the sampler have held up the loop since.
    const bool in_tight_loop = timer.is_polling() && doing == Doing::running &&
                               timer.polls.tight_until > interval.due - early;
    seen_->activity = timer.is_inside() || in_tight_loop ? activity_in(timer) : no_activity;
    follow_wait(timer, doing, interval);
    before_ = timer;
    doing_ = doing;
    return reclaimed;
}

Nanoseconds CallAccount::reclaim_bindings(const Timer& timer, Nanoseconds length) {
    const auto since = [](std::uint64_t before, std::uint64_t now) {
        return Nanoseconds{static_cast<std::int32_t>(now - before)};
    };
    const Nanoseconds polls = since(before_.polls.in_vain, timer.polls.in_vain);
    owed_ += (since(before_.serial, timer.serial) - polls) * binding_time;
    // The gaps of a tight loop are MPI's already, bindings and all.
    owed_ += (polls - since(before_.polls.tight, timer.polls.tight)) * binding_time_of_poll;
    owed_ = std::max<Nanoseconds>(std::min(owed_, longest_debt * length), 0);
    const Activity last = activity_in(before_);
    if (seen_->activity != no_activity || doing_ != Doing::running || last == no_activity) return 0;
    const Nanoseconds paid = std::min(owed_, length);
    owed_ -= paid;
    seen_->spent[last].estimated += paid;
    return paid;
}

// Whether a nap was in a loop shows only at the next call.
Nanoseconds CallAccount::reclaim_naps(const Timer& timer, Nanoseconds length) {
    if (before_.is_polling() && seen_->activity == no_activity) {
        if (doing_ == Doing::napping) napped_ += length;
        has_worked_ = has_worked_ || doing_ == Doing::running;
    }
    if (timer.serial == before_.serial || (timer.is_inside() && timer.serial == before_.serial + 1))
        return 0;
    const bool went_on = 2 * (timer.polls.repeated - before_.polls.repeated) >
                         timer.polls.in_vain - before_.polls.in_vain;
    const Nanoseconds naps = went_on && !has_worked_ ? napped_ : 0;
    napped_ = 0;
    has_worked_ = false;
    seen_->spent[activity_of(TimeKind::poll)].estimated += naps;
    seen_->in_loops += naps;
    return naps;
}

void CallAccount::follow_wait(const Timer& timer, Doing doing, const Interval& interval) {
    Wait& wait = seen_->wait;
    wait.since += interval.stopped;
    called_at_ = timer.serial != before_.serial ? interval.now : called_at_ + interval.stopped;
    const bool has_left = !timer.is_inside() && interval.now - called_at_ > longest_pause;
    const std::uint64_t number = has_left ? 0 : timer.wait();
    // An interrupt looks like work, and must not make a loop that has hung for an hour seem new.
    if (seen_->activity == no_activity && doing != Doing::napping) work_in_loop_ += interval.length;
    if (number != wait.number || work_one_in * work_in_loop_ > interval.now - wait.since) {
        auto* shortest = std::min_element(
            seen_->longest.begin(), seen_->longest.end(),
            [](Lasted one, Lasted other) { return one.duration < other.duration; });
        const Nanoseconds duration = wait.number == 0 ? 0 : interval.now - wait.since;
        if (duration > shortest->duration) *shortest = {wait.since, duration};
        wait = {number, interval.now};
        work_in_loop_ = 0;
    }
}

}  // namespace peerscope
