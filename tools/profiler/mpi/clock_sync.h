// Measures how the ranks' clocks differ.
//
// One rank stands for each distinct clock. In slot k of a round, the first 2^k of these each answer
// the pings of the one 2^k places further on, so ceil(log2 n) slots tie n clocks to rank 0's.
#pragma once

#include "common/base/clock.h"
#include "common/base/hash_map.h"
#include "common/ledger/counters.h"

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

// Collective: one round. Returns this rank's quickest ping, or zeros if it sent none.
Ping compare_clocks();

// Collective: one round. Returns what to add to this rank's clock to get rank 0's.
Nanoseconds measure_clock_offset();

}  // namespace peerscope::shim
