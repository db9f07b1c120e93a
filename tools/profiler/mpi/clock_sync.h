// Measures how the ranks' clocks differ.
//
// One rank stands for each distinct clock. In slot k of a round, the first 2^k of these each answer
// the pings of the one 2^k places further on, so ceil(log2 n) slots tie n clocks to rank 0's.
#pragma once

#include <limits>

#include "common/base/clock.h"
#include "common/base/hash_map.h"
#include "common/ledger/counters.h"
#include "tools/profiler/mpi/own_traffic.h"

namespace peerscope::shim {

// The partner's clock read `answered` while this rank's was between `sent` and `returned`.
struct Ping {
    Nanoseconds sent;
    Nanoseconds answered;
    Nanoseconds returned;

    // What to add to this clock to get the partner's, within half the round trip. Clocks that may
    // well be the same are taken to be.
    [[nodiscard]] Nanoseconds offset() const {
        const bool may_be_same = sent <= answered && answered <= returned;
        return may_be_same ? 0 : answered - sent - (returned - sent) / 2;
    }
};

// A rank's part in a round.
struct ClockPartners {
    Vector<WorldRank> same_clock;  // in rising order, with this rank; the first stands for them
    WorldRank partner = -1;        // a lower rank; none on rank 0
    bool shares_partners_clock = false;
    Vector<WorldRank> askers;  // in the order of the slots
};

// `clocks` has a number for each rank, which is equal for ranks that read the same clock.
inline ClockPartners find_partners(const Vector<std::uint64_t>& clocks, WorldRank own) {
    ClockPartners found;
    HashMap<std::uint64_t, bool> seen;
    Vector<WorldRank> leaders;
    std::size_t place = 0;
    for (WorldRank rank = 0; rank < static_cast<WorldRank>(clocks.size()); ++rank) {
        if (clocks[rank] == clocks[own]) found.same_clock.push_back(rank);
        if (seen.find(clocks[rank]) != nullptr || !seen.set(clocks[rank], true)) continue;
        if (clocks[rank] == clocks[own]) place = leaders.size();
        leaders.push_back(rank);
    }
    if (place < leaders.size() && leaders[place] != own) {
        found.partner = leaders[place];
        found.shares_partners_clock = true;
        return found;
    }
    for (std::size_t distance = 1; distance < leaders.size(); distance *= 2) {
        if (place < distance && place + distance < leaders.size()) {
            found.askers.push_back(leaders[place + distance]);
        } else if (place >= distance && place < 2 * distance) {
            found.partner = leaders[place - distance];
        }
    }
    return found;
}

// Collective, and all ranks get the same answer. Calls after the first only repeat it.
bool start_clock_sync();

const ClockPartners& clock_partners();

// Whether threads may call MPI at the same time on any rank.
bool any_rank_has_threads();

// Messages along the tree that the partners form. Each function is collective.
class ClockTree {
public:
    // Where all ranks are sure to take part.
    ClockTree() = default;
    // Where some may not. The first message that takes longer than this breaks the tree for good on
    // this rank, and soon on the others.
    constexpr explicit ClockTree(Nanoseconds patience)
        : tag_(clock_rounds_tag), patience_(patience) {}

    // One round. Returns this rank's quickest ping, or zeros if it sent none.
    Ping compare_clocks();

    // Each rank gets its partner's result plus `own`.
    std::int64_t pass_down(std::int64_t own);

    [[nodiscard]] bool is_broken() const { return is_broken_; }
    void set_patience(Nanoseconds patience) { patience_ = patience; }

    // Takes the messages that a break has left. Not collective.
    void drain() const;

private:
    void send(std::int64_t value, WorldRank rank) const;
    std::int64_t receive(WorldRank rank);
    void barrier();
    Ping ping(WorldRank partner);

    OwnTag tag_ = clock_sync_tag;
    Nanoseconds patience_ = std::numeric_limits<Nanoseconds>::max();
    bool is_broken_ = false;
};

// Collective: one round. Returns what to add to this rank's clock to get rank 0's.
Nanoseconds measure_clock_offset();

}  // namespace peerscope::shim
