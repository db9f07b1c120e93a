#include "common/sampler/sampler.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "common/base/helper.h"
#include "common/sampler/schedule.h"
#include "common/sampler/use_account.h"

namespace peerscope {
namespace {

constexpr int threads_per_period = 32;
constexpr int samples_per_window = 16;
// A sampler that is this late without waiting for a processor has been frozen.
constexpr Nanoseconds frozen_from = 100'000'000;
constexpr Nanoseconds shortest_stop = 1'000'000;
// The kernel also charges the sampler for the time until it can take the processor.
constexpr Nanoseconds dearest_waking = 25'000;

Timer copy_of(const Timer& timer) {
    std::atomic_signal_fence(std::memory_order_acquire);
    return timer;
}

long own_sleeps() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

}  // namespace

// All that lives on the sampler's own stack.
class Sampler::Run {
public:
    Run(Sampler& sampler, ProcNumbers first, ProcNumbers self)
        : sampler_(sampler),
          sampled_(sampler.rank_.sampled),
          own_(sampler.rank_.own),
          first_(first),
          probe_(first, sampler.first_id_, own_),
          own_scheduling_(self, "schedstat", own_),
          totals_(probe_.totals()),
          uses_(sampled_, sampler.rank_.yields != 0, totals_, 0),
          ran_(totals_.ran),
          woke_at_(sampled_.sampled_at),
          sleeps_(own_sleeps()) {}

    void run() {
        follow(totals_.processor);
        for (int count = 1; sampler_.order_ != end; ++count) {
            const int crowd = std::max(sampler_.crowd_, 1 + threads_ / threads_per_period);
            const Nanoseconds now = monotonic_clock();
            const Nanoseconds gap = schedule_.next_gap(now - sampler_.paced_from_, crowd);
            sampled_.due = (sampled_.sampled_at + gap > now ? sampled_.sampled_at : now) + gap;
            if (uses_.wants_ticks() && doing_ == Doing::running) look_at_tick();
            sleep_until(sampled_.due, 1);
            const bool has_stopped = sample();
            if (count % samples_per_window == 0 || has_stopped) settle();
        }
        settle();
    }

private:
    // The kernel may wake it at any interrupt of its clock, up to `slack` later.
    void sleep_until(Nanoseconds moment, Nanoseconds slack) {
        const Nanoseconds length = moment - monotonic_clock();
        if (length <= 0 || sampler_.order_ != go_on) return;
        if (std::exchange(slack_, slack) != slack) prctl(PR_SET_TIMERSLACK, slack);
        const timespec timeout{length / 1'000'000'000, length % 1'000'000'000};
        syscall(SYS_futex, &sampler_.order_, FUTEX_WAIT_PRIVATE, go_on, &timeout);
        ++sleeps_;
        ++wakings_;
    }

    // Only a tick tells whether a running thread is in the kernel, and only the timer whether that
    // is for MPI. With enough slack the next tick wakes the sampler, and it sees both at once.
    void look_at_tick() {
        constexpr Nanoseconds soon = 20'000;
        timespec tick{};
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
        const Ticks before = probe_.ticks();
        const Nanoseconds from = monotonic_clock() + soon;
        const Nanoseconds slack = std::min<Nanoseconds>(sampled_.due - from, tick.tv_nsec);
        if (slack <= 0) return;
        sleep_until(from, slack);
        const Timer timer = copy_of(sampler_.first_.time.timer);
        if (probe_.ticks().in_kernel > before.in_kernel) {
            uses_.note_tick_in_kernel(timer.is_inside() ? timer.call.activity : no_activity);
        }
    }

    // A signal or a freezer that stops the process makes the sampler sleep once more, or oversleep.
    // The first thread has been off its processor for `off`.
    Nanoseconds time_stopped(Nanoseconds now, Nanoseconds off) {
        if (off < shortest_stop) return 0;
        const Nanoseconds late = now - sampled_.due;
        const long expected = std::exchange(sleeps_, own_sleeps());
        const long extra = sleeps_ - expected;
        const bool has_stopped = extra > 1 || (extra > 0 && late > shortest_stop) ||
                                 (late > frozen_from && late - own_waiting() > frozen_from);
        const Nanoseconds unseen = doing_ == Doing::running ? 0 : sampled_.due - woke_at_;
        return has_stopped ? std::max<Nanoseconds>(off - unseen / 2, 0) : 0;
    }

    Doing first_doing(const Timer& timer, Nanoseconds ran, Nanoseconds length) const {
        if (!uses_.finds_blocking() && ran > length - length / 8) return Doing::running;
        const Doing doing = probe_.doing();
        // The interrupt that woke the sampler may also have ended a nap.
        const bool naps_on = doing_ == Doing::napping && timer.is_polling() && ran < length / 4;
        return doing == Doing::running && naps_on ? Doing::napping : doing;
    }

    // For a processor, since this was last asked.
    Nanoseconds own_waiting() {
        const Nanoseconds queued = scheduling_in(own_scheduling_.read()).queued;
        return queued - std::exchange(own_queued_, queued);
    }

    // True if the rank has been stopped.
    bool sample() {
        SampledThread& first = sampler_.first_;
        const Timer timer = copy_of(first.time.timer);
        const Nanoseconds now = monotonic_clock();
        const Nanoseconds ran_before = std::exchange(ran_, probe_.ran());
        const Doing doing = first_doing(timer, ran_ - ran_before, now - woke_at_);
        const Nanoseconds stopped =
            time_stopped(now, now - woke_at_ - std::max<Nanoseconds>(ran_ - ran_before, 0));
        // The sample stands for the time from when it was due: a thread that held up the sampler,
        // in the kernel, has been in the same call since.
        const Nanoseconds due = stopped > 0 ? now : std::min(sampled_.due, now);
        const Interval interval{due, now, due - sampled_.sampled_at - stopped, stopped};
        sampled_.sampled_at = sampled_.due = due;
        woke_at_ = now;
        doing_ = doing;
        const Reclaimed reclaimed = sample(first, timer, doing, interval);
        bool has_changed = uses_.sample(first.time.seen.activity, doing, interval, reclaimed);
        threads_ = 1;
        for (SampledThread* other = first.next; other != nullptr; other = other->next) {
            const Timer others = copy_of(other->time.timer);
            const Activity before = other->time.seen.activity;
            sample(*other, others, doing_between_polls(*other, others), interval);
            has_changed = has_changed || other->time.seen.activity != before;
            ++threads_;
        }
        schedule_.note(has_changed);
        sampler_.rank_.is_dumpable = dumpable_flag();
        Order hurried = speed_up;
        sampler_.order_.compare_exchange_strong(hurried, go_on);
        return stopped > 0;
    }

    static Reclaimed sample(SampledThread& thread, const Timer& timer, Doing doing,
                            const Interval& interval) {
        // A loop that sleeps may take long to look at the clock, and to say what it waits for.
        if (doing == Doing::napping) thread.time.timer.polls.next_look = 0;
        return thread.account.sample(timer, doing, interval);
    }

    // Of the other threads, nothing else that the kernel knows is used.
    Doing doing_between_polls(const SampledThread& thread, const Timer& timer) {
        if (thread.number == 0) return Doing::asleep;
        if (timer.is_inside() || !timer.is_polling() || timer.polls.tight_until > sampled_.due) {
            return Doing::running;
        }
        const ProcNumbers numbers{first_.process, thread.number};
        const Doing doing = doing_in(ThreadFile(numbers, "syscall", own_).read(), numbers);
        return doing == Doing::unknown ? Doing::running : doing;
    }

    void settle() {
        const std::int64_t was_on = std::exchange(totals_, probe_.totals()).processor;
        const Nanoseconds own = read_clock(CLOCK_THREAD_CPUTIME_ID);
        own_.processor += std::min(own - std::exchange(own_ran_, own),
                                   std::exchange(wakings_, 0) * dearest_waking);
        const Nanoseconds polled_at = sampler_.first_.time.told.looked_at;
        const bool has_polled = std::exchange(polled_at_, polled_at) != polled_at;
        uses_.set_yielding(sampler_.rank_.yields != 0 && has_polled);
        uses_.settle(totals_, own, woke_at_);
        sleeps_ = own_sleeps();
        own_waiting();
        if (totals_.processor != was_on) follow(totals_.processor);
    }

    // Elsewhere it would displace another rank, and miss this one's ticks.
    static void follow(std::int64_t processor) {
        if (processor < 0 || processor >= CPU_SETSIZE) return;
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(processor, &only);
        syscall(SYS_sched_setaffinity, 0, sizeof only, &only);
    }

    Sampler& sampler_;
    Sampled& sampled_;
    OwnUse& own_;
    ProcNumbers first_;
    ThreadProbe probe_;
    ThreadFile own_scheduling_;
    ThreadTotals totals_;
    UseAccount uses_;
    Nanoseconds ran_;
    Nanoseconds woke_at_;
    long sleeps_;  // that it has had, if nothing has stopped it
    Schedule schedule_{static_cast<std::uint64_t>(monotonic_clock())};
    Doing doing_ = Doing::running;
    int threads_ = 1;
    int wakings_ = 0;
    Nanoseconds polled_at_ = 0;
    Nanoseconds slack_ = 0;
    Nanoseconds own_ran_ = 0;
    Nanoseconds own_queued_ = 0;
};

Sampler::Sampler(RankTime& rank, SampledThread& first, int crowd)
    : rank_(rank), first_(first), crowd_(crowd), first_id_(static_cast<int>(syscall(SYS_gettid))) {}

bool Sampler::start() {
    const auto run = [](void* self) -> void* {
        auto& sampler = *static_cast<Sampler*>(self);
        prctl(PR_SET_NAME, "peerscope");
        ask_for_short_slices();
        const ProcNumbers own = own_proc_numbers();
        sampler.rank_.own.sampler = own.thread;
        const int process = take_own_descriptors() ? own.process : 0;
        Run(sampler, {process, sampler.rank_.main_thread}, {process, own.thread}).run();
        return nullptr;
    };
    if (is_held_up_) return false;
    order_ = go_on;
    paced_from_ = monotonic_clock();
    const SignalsBlocked blocked;
    process_ = pthread_create(&thread_, nullptr, run, this) == 0 ? getpid() : 0;
    return process_ != 0;
}

void Sampler::stop() {
    if (std::exchange(process_, 0) != getpid()) return;
    give(end);
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    is_held_up_ = pthread_timedjoin_np(thread_, nullptr, &deadline) != 0;
    pthread_setcancelstate(cancelling, &cancelling);
}

void Sampler::hurry() {
    const Nanoseconds now = monotonic_clock();
    if (now - paced_from_.exchange(now) > Schedule::young) give(speed_up);
}

void Sampler::give(Order order) {
    Order last = order_;
    while (last < order && !order_.compare_exchange_weak(last, order)) continue;
    syscall(SYS_futex, &order_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace peerscope
