// What only the waiting thread can find out: whether it polls in vain, and for what.
#include "ompi/timer.h"

#include "ompi/pending.h"

namespace peerscope {
namespace {

// The progress engine calls us at every eighth poll, unless it yields.
constexpr std::uint32_t polls_per_round = 8;
// Reading the clock sooner would delay calls that are short.
constexpr std::uint32_t rounds_before_looking = 6;
// The most time between two rounds if no poll finds anything, and the same inside UCX.
constexpr Nanoseconds longest_idle = 12'000;
constexpr Nanoseconds longest_idle_in_ucx = 100'000;
// A loop that polls this often does no work between its polls.
constexpr Nanoseconds tight_loop = 2500;
constexpr std::uint64_t polls_per_look = 16;
// A wait is described when it has lasted so long, and again as often.
constexpr Nanoseconds description_period = 10'000'000;

ThreadTime& own_time() { return *reinterpret_cast<ThreadTime*>(this_thread.timer); }
static_assert(offsetof(ThreadTime, timer) == 0);

// Returns the time since the last look.
Nanoseconds look_at_wait(ThreadTime& time) {
    ThreadTime::Told& told = time.told;
    const Nanoseconds now = monotonic_clock();
    const Nanoseconds before = std::exchange(told.looked_at, now);
    if (const std::uint64_t wait = time.timer.wait(); wait != told.wait.number) {
        told.wait = {wait, now};
    } else if (now - told.wait.since >= description_period) {
        told.wait.since = now;
        describe_wait(time);
    }
    look_for_transports(now);
    return now - before;
}

// `each` is how many polls each of the timer's stands for.
void judge_loop(ThreadTime& time, Nanoseconds each) {
    Timer::Polls& polls = time.timer.polls;
    const Nanoseconds length = look_at_wait(time);
    const std::uint64_t count = polls.in_vain - std::exchange(time.told.in_vain, polls.in_vain);
    const std::uint64_t looped = polls.repeated - std::exchange(time.told.repeated, polls.repeated);
    const bool is_quick = length <= static_cast<Nanoseconds>(count) * each * tight_loop;
    polls.next_look = polls.in_vain + (is_quick ? polls_per_look : 1);
    if (!is_quick || count < polls_per_look || 2 * looped < count) return;
    polls.tight += count;
    polls.tight_until = time.told.looked_at + 2 * length;
}

// As in MPI_Request_get_status, or MPI_Buffer_detach.
[[gnu::noinline]] void poll_outside_wrappers(ThreadTime& time) {
    time.timer.open(word_of(TimeKind::other));
    if (time.timer.note_poll(false)) judge_loop(time, polls_per_round);
    time.timer.close();
}

// UCX's own blocking calls poll a hundred times before they turn to the engine.
bool polls_seldom(const Timer& timer) {
    return !pml_shows_requests() && timer.call.state == CallWord::envelope;
}

[[gnu::noinline]] void look_at_call(ThreadTime& time) {
    const bool is_same = time.told.wait.number == time.timer.serial;
    const Nanoseconds length = look_at_wait(time);
    if (is_same && length < (polls_seldom(time.timer) ? longest_idle_in_ucx : longest_idle)) {
        time.told.idle += length;
    }
}

}  // namespace

int look_at_loop(int status) {
    judge_loop(own_time(), 1);
    this_thread.timer->close();
    return status;
}

int on_progress() {
    const Timer& timer = *this_thread.timer;
    if (timer.serial == 0) return 0;  // it is not the thread's own
    ThreadTime& time = own_time();
    if (!timer.is_inside()) {
        poll_outside_wrappers(time);
    } else if (timer.call.activity != activity_of(TimeKind::poll)) {
        ThreadTime::Told& told = time.told;
        if (std::exchange(told.call, timer.serial) != timer.serial) told.rounds = 0;
        if (told.rounds < rounds_before_looking) ++told.rounds;
        if (told.rounds == rounds_before_looking || opal_progress_yield_when_idle ||
            polls_seldom(timer)) {
            look_at_call(time);
        }
    }
    return 0;
}

}  // namespace peerscope
