// Measures how the ranks' clocks differ. Fitting offset and drift is left to the reader.
//
// One rank stands for each distinct clock. In slot k of a round, the first 2^k of these each answer
// the pings of the one 2^k places further on, so ceil(log2 n) slots tie n clocks to rank 0's.
#pragma once

#include "tools/profiler/core/call.h"

namespace peerscope::shim::trace {

class ClockRounds {
public:
    // Collective, and all ranks get the same answer.
    bool start(Nanoseconds interval);

    // Whether this call has made all ranks wait for each other, at the same point in their order of
    // such calls. A round after it can add no wait that the application did not have.
    [[nodiscard]] bool may_follow(const Call& call, bool spans_world) const;

    // Collective: ask after each call that a round may follow.
    bool is_due();

    // Collective. Returns how long it took.
    Nanoseconds measure(Nanoseconds began);

    // Collective.
    void stop();

private:
    // The partner's clock read `answered` while this rank's was between `sent` and `returned`.
    struct Exchange {
        Nanoseconds sent;
        Nanoseconds answered;
        Nanoseconds returned;
    };

    struct Reader {
        std::uint64_t clock;
        std::uint64_t rank;
    };

    void find_partners(const Reader& own, Vector<Reader>& readers);
    [[nodiscard]] Exchange ping() const;
    void answer(int rank) const;

    MPI_Comm comm_ = nullptr;
    bool threads_call_mpi_ = false;  // on any rank
    int partner_ = -1;
    bool shares_partners_clock_ = false;
    std::array<int, 32> askers_{};
    std::size_t asker_count_ = 0;

    Nanoseconds interval_ = 0;
    Nanoseconds last_round_ = 0;
    Nanoseconds last_decision_ = 0;
    int stride_ = 1;  // calls from one decision to the next
    int calls_left_ = 1;
};

}  // namespace peerscope::shim::trace
