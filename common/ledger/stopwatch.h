// One thread's time in MPI, from few readings of the clock. docs/diagnosis.md explains the method.
//
// A call has two parts. The first lasts until the call shows that it is long, by polling many times
// or by moving a large message; most calls have no more. The second part is always timed. The first
// is timed for a sample of the calls, from which ShortCalls estimates the rest. Tests and probes
// are sampled apart, since the gaps between them may be waiting too.
#pragma once

#include "common/ledger/short_calls.h"
#include "common/ledger/timer.h"

namespace peerscope {

// What the kernel has counted of a thread.
struct ThreadUsage {
    Nanoseconds processor;
    std::int64_t sleeps;
};

// Why a call is timed from its start: its countdown has run out, or the caller wants it.
enum class Turn { due, out_of_turn };

class Stopwatch {
public:
    struct Settings {
        Nanoseconds (*clock)();
        ThreadUsage (*usage)();  // of the calling thread
        Nanoseconds clock_cost;
        // Waiting threads may sleep while another polls, so a long call would not show itself.
        bool several_threads;
        bool yields;  // so one poll may take a time slice
    };

    // Both must outlive it. The settings may change.
    Stopwatch(ThreadTime& shared, const Settings& settings, std::uint64_t seed);

    // Forgets all, at the moment from which times count.
    void reset(Timer& timer);

    // Each of these three starts to time the timer's open call.
    void start(Timer& timer, Turn turn);
    // The caller has chosen it to stand for `calls` of its like.
    void start_weighted(Timer& timer, std::int32_t calls);
    // It has shown that it is long. It may be timed already.
    void catch_up(Timer& timer);

    // A large message has been posted: whichever call copies it will be long without polling.
    void expect_large(Timer& timer);

    void stop(Timer& timer);
    // The same for a test or a nonblocking probe.
    void stop_poll(Timer& timer, bool found);
    // The open call will never be stopped.
    void abandon();

    // The open call, which is long, has polled. If it is a while since it last did, it was copying.
    void poll_in_call(Nanoseconds longest_idle);
    // The library has polled outside any call that is wrapped.
    void poll_elsewhere();

    // At the end: accounts for the calls passed over since the last sample.
    void settle(const Timer& timer);

    ThreadTime& shared() { return shared_; }
    // The latest reading of the clock.
    [[nodiscard]] Nanoseconds now() const { return now_; }

private:
    // A moment, with what had been credited by then.
    struct Mark {
        Nanoseconds at;
        Nanoseconds credited;
    };

    enum class Role { exact, sample, forced_sample, weighted };

    Mark read_clock();
    [[nodiscard]] Nanoseconds uncredited_since(const Mark& mark) const;
    void open(Timer& timer, Role role);
    Nanoseconds close(Timer& timer);
    [[nodiscard]] Nanoseconds as_if_untimed(Nanoseconds measured) const;
    void credit(Activity activity, Nanoseconds ThreadTime::Spent::*part, Nanoseconds length);
    void set_countdown(Timer& timer, std::int32_t calls);
    void end_block(std::int32_t calls, Nanoseconds first_part);
    std::int32_t next_stride();
    void publish_estimate(bool final);
    void begin_loop(Nanoseconds since);
    bool loop_outlasts(Nanoseconds work);
    bool was_off_processor(Nanoseconds gap, std::int32_t polls, bool was_waiting);

    ThreadTime& shared_;
    const Settings& settings_;
    std::uint64_t random_;
    Nanoseconds now_ = 0;
    Nanoseconds credited_ = 0;  // all but the estimate of the short calls

    Role role_ = Role::exact;  // of the call being timed
    std::int32_t weight_ = 1;
    Nanoseconds caught_at_ = 0;
    Mark last_weighted_{};

    struct Sampling {
        Mark began;           // the block, at the end of the last sample
        std::int32_t stride;  // its calls, the sample that ends it included
        std::int32_t timed;   // those of them that were
        Nanoseconds first_gap;
        bool in_gap;
        std::int32_t deferred;  // the countdown's rest, while calls are timed out of turn
        std::int32_t streak;    // so many more are
        std::uint64_t samples;
        Nanoseconds typical;  // first part of a call
        Activity activity;    // of the last sample that could tell
        Nanoseconds recent_length;
        Nanoseconds recent_in_calls;
        ShortCalls estimate;
        std::array<Nanoseconds, activity_count> shares;  // of the latest estimates
        Nanoseconds published;
        Nanoseconds published_at;
    } sampling_{};

    struct Polling {
        Mark last;  // at is 0 if it found something
        std::int32_t stride;
        bool in_loop;
        Nanoseconds interrupted;  // its gaps that were not waiting
        std::int32_t large;       // messages that may be under way
        Nanoseconds large_at;     // 0 if one is newer than the last poll
        Nanoseconds in_call_at;
        Mark elsewhere;
        Nanoseconds usage_at;
        ThreadUsage usage;
    } polling_{};
};

}  // namespace peerscope
