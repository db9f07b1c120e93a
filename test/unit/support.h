// Short ways to set up a ledger and to ask about its snapshots.
#pragma once

#include <map>
#include <numeric>
#include <vector>

#include "common/ledger/ledger.h"

namespace peerscope::test {

inline std::vector<WorldRank> world_of(int size) {
    std::vector<WorldRank> ranks(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
}

inline Account& open(Ledger& ledger, const char* name, const std::vector<WorldRank>& local,
                     int own_position, const std::vector<WorldRank>& remote = {}) {
    GroupBuilder local_group;
    GroupBuilder remote_group;
    for (const WorldRank rank : local) local_group.add(rank);
    for (const WorldRank rank : remote) remote_group.add(rank);
    Account& account = *ledger.open(local_group.finish(), remote_group.finish(), own_position);
    ledger.describe(account, name, false);
    return account;
}

// Stands in for a thread of the components: looks for a route, and adds it if there is none.
class Sender {
public:
    explicit Sender(Ledger& ledger) : ledger_(ledger), recorder_(*ledger.borrow_recorder()) {}
    Sender(const Sender&) = delete;
    Sender& operator=(const Sender&) = delete;
    ~Sender() { ledger_.return_recorder(&recorder_); }

    [[nodiscard]] const Recorder& recorder() const { return recorder_; }

    Route& route(Account& account, Subject subject) {
        const RouteKey key{&account, subject.cause * 16U + static_cast<unsigned>(subject.kind),
                           subject.peer};
        Route* found = recorder_.routes().find(key);
        return found != nullptr ? *found : *ledger_.add_route(recorder_, account, key, subject);
    }

    void send(Account& account, int peer, Bytes bytes, Kind kind = Kind::user,
              Cause cause = no_cause) {
        route(account, {kind, cause, peer}).count_message(bytes);
    }

private:
    Ledger& ledger_;
    Recorder& recorder_;
};

using Counts = std::pair<std::uint64_t, Bytes>;  // messages and bytes
using CountsByPeer = std::map<WorldRank, Counts>;

inline Counts counts_of(Amount amount) { return {amount.messages, amount.bytes}; }

inline CountsByPeer by_peer(const Snapshot& snapshot, Kind kind) {
    CountsByPeer counts;
    for (const PeerAmount& entry : snapshot.per_peer({kind}))
        counts[entry.peer] = counts_of(entry.amount);
    return counts;
}

}  // namespace peerscope::test
