// Decides when and which threads are sampled.
//
// What the sampler takes from one rank's processor, all ranks that wait for it lose. So it keeps to
// a share of one processor however many the node has, and works at moments that are the same on all
// nodes.
#pragma once

#include <poll.h>

#include "tools/stacks/sampled_rank.h"

namespace peerscope {

class NodeSampler {
public:
    // `refusal` is an errno value if perf events are known not to work.
    explicit NodeSampler(int refusal);

    // Takes over a rank's shared memory.
    void watch(int file);
    void forget(std::int32_t rank);

    // Samples until `orders` can be read.
    void work_until_readable(int orders);

    // With the present stack of every blocked thread.
    Findings& fresh_findings();
    [[nodiscard]] Nanoseconds age() const { return monotonic_clock() - began_; }

private:
    struct Slot {
        SampledRank* rank;
        RankThread* thread;
    };

    [[nodiscard]] double share() const;
    [[nodiscard]] Nanoseconds pause() const;
    std::vector<Slot> slots();
    void round();
    void drain(const std::vector<Slot>& threads);
    void look_while_affordable(Nanoseconds elapsed);
    void choose_period(const std::vector<Slot>& busy);
    void allot_events();
    void give_event(const Slot& slot);
    void refuse(const std::string& why);
    void refuse_events(int error);
    void bound_memory();

    Findings findings_;
    Unwinder unwinder_{findings_.modules};
    std::vector<std::unique_ptr<SampledRank>> ranks_;

    Nanoseconds began_ = monotonic_clock();  // the latest end of MPI_Init
    Nanoseconds round_at_ = began_;
    Nanoseconds next_round_ = began_;
    Nanoseconds awake_since_ = 0;  // it was stopped before
    Nanoseconds own_time_ = 0;     // its processor time at the end of its last work

    // Of recent samples, and a guess to begin with.
    double samples_ = 100;
    double cost_ = samples_ * 40'000;
    Nanoseconds period_ = 0;

    double credit_for_looks_ = 0;
    std::size_t next_look_ = 0;

    // With more busy threads than events, they take turns, and each sample stands for more.
    std::size_t most_events_;
    std::size_t first_with_event_ = 0;
    Nanoseconds next_turn_ = 0;
    double scale_ = 1;
};

}  // namespace peerscope
