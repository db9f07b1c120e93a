// One thread's time in MPI, from few readings of the clock. docs/time.md explains the method.
//
// A call has two parts. The first lasts until the call shows that it is long, by polling many times
// or by moving a large message; most calls have no more. One call in many is timed from its start,
// and its first part stands for those of all that were passed over. The second part is always
// timed.
#pragma once

#include "common/ledger/timer.h"

namespace peerscope {

class Stopwatch {
public:
    struct Settings {
        Nanoseconds clock_cost;
        // Waiting threads may sleep while another polls, so a long call would not show itself.
        bool several_threads;
        bool yields;                      // so one poll may take a time slice
        Nanoseconds (*processor_time)();  // of the calling thread
    };

    // Both must outlive it. The settings may change.
    Stopwatch(ThreadTime& shared, const Settings& settings, std::uint64_t seed);

    // Forgets all, at the moment from which times count.
    void reset(Timer& timer);

    // For a call whose countdown has run out; start() must follow.
    void choose(Timer& timer, TimeKind kind);
    // Likewise for a call that the caller has chosen to stand for `calls` of its like.
    void weigh(std::int32_t calls) { weight_ = calls; }
    // Times the open call from its beginning.
    void start(Timer& timer, Nanoseconds now);
    // The open call has shown that it is long.
    void catch_up(Timer& timer, Nanoseconds now);
    // A large message has been posted: whichever call copies it will be long without polling.
    void expect_large(Timer& timer);
    [[nodiscard]] bool knows_call_is_long() const { return shared_.since != 0 && caught_at_ != 0; }
    // The open call will never be stopped.
    void abandon();

    void stop(Timer& timer, Nanoseconds now);
    // The same for a test or a nonblocking probe.
    void stop_poll(Timer& timer, Nanoseconds now, bool found);

    // The library has polled outside any call that is wrapped.
    void poll_elsewhere(Nanoseconds now);

    // At the end: accounts for the calls passed over since the last sample of each kind.
    void settle(Timer& timer, Nanoseconds now);

    ThreadTime& shared() { return shared_; }

private:
    struct Pace {
        std::int32_t mean_stride;
        std::int32_t stride;  // the calls that the next sample stands for
        std::int32_t streak;  // so many calls are timed out of turn
        std::int32_t kept;    // the countdown, while they are
        Nanoseconds typical;  // first part of a call
        Activity activity;    // of the last sample
    };

    // The previous poll of a run.
    struct Run {
        Nanoseconds at;
        Nanoseconds credited;
    };

    Pace& pace_of(TimeKind kind) { return paces_[static_cast<std::size_t>(kind)]; }
    void time_next(Timer& timer, TimeKind kind, std::int32_t calls);
    void adapt(Pace& pace, Nanoseconds first_part);
    Nanoseconds end_call(Timer& timer, Nanoseconds now);
    bool was_off_processor(Nanoseconds gap, Nanoseconds now);
    void credit_exact(Activity activity, Nanoseconds length, Nanoseconds now);
    void credit_estimate(Activity activity, Nanoseconds length, Nanoseconds now);

    ThreadTime& shared_;
    const Settings& settings_;
    std::uint64_t random_;
    std::array<Pace, time_kind_count> paces_{};
    std::int32_t weight_ = 1;    // of the open call
    Nanoseconds caught_at_ = 0;  // when it showed that it is long
    Nanoseconds credited_ = 0;   // in all
    Nanoseconds covered_ = 0;    // the moment up to which time has been given away
    Nanoseconds large_at_ = 0;   // or 0 if a large message is newer than the last poll
    Run polls_{};
    Run elsewhere_{};
    struct {
        Nanoseconds at;
        Nanoseconds processor;
    } reference_{};
};

}  // namespace peerscope
