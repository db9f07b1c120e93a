// One thread's time in MPI, from samples of its timer. Each sample stands for the time up to the
// next. docs/times.md explains the method.
#pragma once

#include "common/sampler/thread_probe.h"

namespace peerscope {

// What a call spends in Open MPI's binding, before and after the wrapper that opens the timer.
constexpr Nanoseconds binding_time = 18;
constexpr Nanoseconds binding_time_of_poll = 6;

// The time since the sample before.
struct Interval {
    Nanoseconds due;  // when this sample was to be taken
    Nanoseconds now;
    Nanoseconds length;   // up to `due`, without `stopped`
    Nanoseconds stopped;  // the rank was
};

// Time that the samples found outside the wrappers, and that has turned out to be MPI's.
struct Reclaimed {
    Nanoseconds bindings;
    Nanoseconds naps;  // in loops of polls
};

class CallAccount {
public:
    // It begins from the timer as it stands. `seen` must outlive it.
    CallAccount(ThreadTime::Seen& seen, const Timer& timer);

    // Credits the interval to the sample before, and takes a new one.
    Reclaimed sample(const Timer& timer, Doing doing, const Interval& interval);

private:
    Nanoseconds reclaim_bindings(const Timer& timer, Nanoseconds length);
    Nanoseconds reclaim_naps(const Timer& timer, Nanoseconds length);
    void follow_wait(const Timer& timer, Doing doing, const Interval& interval);

    ThreadTime::Seen* seen_;
    Timer before_;
    Doing doing_ = Doing::running;
    Nanoseconds owed_ = 0;     // for bindings
    Nanoseconds napped_ = 0;   // since the last call, which may have been a poll in a loop
    bool has_worked_ = false;  // likewise
    Nanoseconds called_at_ = 0;
    Nanoseconds work_in_loop_ = 0;
};

}  // namespace peerscope
