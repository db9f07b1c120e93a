// The thread that looks at a rank's other threads at random moments.
//
// It is in the rank and not in the collector, so that on a full node it displaces only the thread
// that it looks at, which then stays just as it was. It also needs no permission that a container
// or Yama may refuse, and it is stopped when the rank is.
#pragma once

#include <pthread.h>

#include <atomic>

#include "common/sampler/call_account.h"

namespace peerscope {

// A list that only grows. The first is of the thread that started MPI.
struct SampledThread {
    ThreadTime& time;
    CallAccount account;
    std::atomic<std::int32_t> number{0};  // of the thread that has it, in /proc; 0 if none does
    std::atomic<SampledThread*> next{nullptr};
};

class Sampler {
public:
    // By the thread that started MPI. `crowd` is how many of the job's ranks each processor has.
    Sampler(RankTime& rank, SampledThread& first, int crowd);

    // It goes on from `rank.sampled`. False if the system refuses.
    bool start();
    // Once it returns, `rank.sampled` is whole, unless the sampler was held up for seconds.
    void stop();
    // From now on, samples are as frequent as in a new job.
    void hurry();

private:
    class Run;
    enum Order : std::uint32_t { go_on, speed_up, end };

    void give(Order order);

    RankTime& rank_;
    SampledThread& first_;
    int crowd_;
    int first_id_;
    pid_t process_ = 0;  // in which it runs: the child of a fork has no sampler
    pthread_t thread_{};
    bool is_held_up_ = false;
    std::atomic<Order> order_{go_on};
    std::atomic<Nanoseconds> paced_from_{0};
};

}  // namespace peerscope
