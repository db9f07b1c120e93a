// The collector's way to peerscope-stacks, which samples the stacks of its ranks. That is a process
// of its own, so that neither a fault nor a hang in it costs a count.
#pragma once

#include "common/collector/watched_rank.h"

namespace peerscope {

// What the collector sends. A report is answered with a u64 and as many bytes of snapshots.
struct StackOrder {
    enum Kind : std::uint32_t {
        watch,  // the rank whose shared memory comes with the order
        forget,
        report,
        last_report,
    };

    Kind kind;
    WorldRank rank;
};

class StackLink {
public:
    // Without a program, or if there is none at that path, nothing is sampled.
    explicit StackLink(const char* program) : program_(program) {}
    StackLink(const StackLink&) = delete;
    StackLink& operator=(const StackLink&) = delete;
    ~StackLink();

    // If the rank wants that. The first starts the program.
    void watch(WatchedRank& rank);
    void forget(const WatchedRank& rank) { send({StackOrder::forget, rank.origin().rank}); }

    // Each waits only so long for fresh snapshots, and otherwise gives the latest.
    Text report() { return ask(StackOrder::report, 200'000'000); }
    Text last_report() { return ask(StackOrder::last_report, 2'000'000'000); }
    [[nodiscard]] Text latest() const;

private:
    void send(StackOrder order, int file = -1);
    Text ask(StackOrder::Kind kind, Nanoseconds patience);
    void receive(Nanoseconds deadline);

    const char* program_;
    pid_t process_ = 0;
    int socket_ = -1;
    RankInfo origin_{};
    int unanswered_ = 0;
    bool has_failed_ = false;
    Vector<char> arriving_;
    Text latest_;
};

}  // namespace peerscope
