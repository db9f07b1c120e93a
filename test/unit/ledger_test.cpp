#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <thread>

#include "test/unit/support.h"

namespace peerscope::test {
namespace {

TEST(Ledger, PeersAreWorldRanks) {
    Ledger ledger;
    Sender sender(ledger);
    sender.send(open(ledger, "reversed", {7, 5, 3}, 0), 2, 100);
    sender.send(open(ledger, "inter", {7}, 0, {1, 3}), 1, 20);
    EXPECT_EQ(by_peer(ledger.totals(), Kind::user), (CountsByPeer{{3, {2, 120}}}));
}

TEST(Ledger, CountsPassThirtyTwoBits) {
    Ledger ledger;
    Sender sender(ledger);
    Account& world = open(ledger, "world", world_of(2), 0);
    for (int message = 0; message < 3; ++message) sender.send(world, 1, Bytes{1} << 40U);
    EXPECT_EQ(by_peer(ledger.totals(), Kind::user), (CountsByPeer{{1, {3, Bytes{3} << 40U}}}));
}

TEST(Ledger, AnotherJobsTrafficIsKeptButHasNoWorldRank) {
    Ledger ledger;
    Sender sender(ledger);
    sender.send(open(ledger, "parent", {0}, 0, {foreign, foreign}), 1, 64);
    const Snapshot totals = ledger.totals();
    EXPECT_TRUE(by_peer(totals, Kind::user).empty());
    const TrafficCounter& kept = totals.counters[totals.counters.size() - 1];
    EXPECT_EQ(kept.subject.peer, other_job - 1);
    EXPECT_EQ(counts_of(kept.amount), Counts(1, 64));
}

TEST(Ledger, AUniformCollectiveIsOneCounterForAnyNumberOfPeers) {
    Ledger ledger;
    Account& world = open(ledger, "world", world_of(100000), 5);
    ledger.add_counter(world, {Kind::all_to_all, 3, every_peer})->add({1, 8});
    const Snapshot totals = ledger.totals();
    EXPECT_EQ(totals.counters.size(), 1U);
    EXPECT_EQ(counts_of(totals.operations(world.id(), Kind::all_to_all)), Counts(1, 8 * 99999));
    const Vector<PeerAmount> peers = totals.per_peer({Kind::all_to_all});
    EXPECT_EQ(peers.size(), 99999U);
    EXPECT_EQ(peers[5].peer, 6);
}

TEST(Ledger, AScanCountsForLaterRanksOfTheCommunicator) {
    Ledger ledger;
    Account& reversed = open(ledger, "reversed", {3, 2, 1, 0}, 1);
    ledger.add_counter(reversed, {Kind::all_to_all, 3, later_ranks})->add({1, 8});
    const Snapshot totals = ledger.totals();
    EXPECT_EQ(by_peer(totals, Kind::all_to_all), (CountsByPeer{{0, {1, 8}}, {1, {1, 8}}}));
    EXPECT_EQ(counts_of(totals.operations(reversed.id(), Kind::all_to_all)), Counts(1, 16));
}

TEST(Ledger, AGetIsAnEmptySentMessageAndAFetchedOne) {
    Ledger ledger;
    Sender sender(ledger);
    sender.route(open(ledger, "world", world_of(2), 0), {Kind::rma_get, no_cause, 1})
        .amount->add({1, 200});
    const Snapshot totals = ledger.totals();
    EXPECT_EQ(by_peer(totals, Kind::rma_sent), (CountsByPeer{{1, {1, 0}}}));
    EXPECT_EQ(by_peer(totals, Kind::rma_fetched), (CountsByPeer{{1, {1, 200}}}));
}

TEST(Ledger, FreedCommunicatorsMergeOnlyWithTheSameNameAndOrder) {
    Ledger ledger;
    Sender sender(ledger);
    const auto use = [&](const char* name, const std::vector<WorldRank>& members, int position) {
        Account& account = open(ledger, name, members, position);
        sender.send(account, 1 - position, 10);
        ledger.close(&account, true);
    };
    for (int round = 0; round < 5000; ++round) use("copy", {0, 1}, 0);
    use("copy", {1, 0}, 1);
    use("other", {0, 1}, 0);
    const Snapshot totals = ledger.totals();
    ASSERT_EQ(totals.communicators.size(), 3U);
    EXPECT_EQ(totals.communicators[0].instances, 5000U);
    EXPECT_EQ(by_peer(totals, Kind::user), (CountsByPeer{{1, {5002, 50020}}}));
}

TEST(Ledger, ADroppedRouteIsNotFoundButItsCountsStay) {
    Ledger ledger;
    Recorder& recorder = *ledger.borrow_recorder();
    Account& world = open(ledger, "world", world_of(2), 0);
    const int window = 0;
    const RouteKey key{&window, 1, 1};
    ledger.add_route(recorder, world, key, {Kind::rma_sent, no_cause, 1})->amount->add({1, 8});
    ASSERT_NE(recorder.routes().find(key), nullptr);
    ledger.drop_routes(world, &window);
    EXPECT_EQ(recorder.routes().find(key), nullptr);
    EXPECT_EQ(by_peer(ledger.totals(), Kind::rma_sent), (CountsByPeer{{1, {1, 8}}}));
}

TEST(Ledger, ThreadsLoseNoCountWhileOthersReadAndFree) {
    constexpr int threads = 4;
    constexpr int rounds = 200;
    constexpr int peers = 50;
    Ledger ledger;
    Account& world = open(ledger, "world", world_of(peers), 0);
    std::vector<std::thread> workers;
    workers.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
        workers.emplace_back([&] {
            for (int round = 0; round < rounds; ++round) {
                Sender sender(ledger);
                Account& copy = open(ledger, "copy", world_of(peers), 0);
                for (int peer = 0; peer < peers; ++peer) sender.send(world, peer, 3);
                sender.send(copy, 1, 5, Kind::internal);
                ledger.close(&copy, true);
            }
        });
    }
    std::uint64_t in_cuts = 0;
    const auto cut = [&] { in_cuts += by_peer(ledger.flush("busy"), Kind::user)[7].first; };
    for (int round = 0; round < 20; ++round) cut();
    for (std::thread& worker : workers) worker.join();
    cut();
    const Snapshot totals = ledger.totals();
    EXPECT_EQ(in_cuts, threads * rounds);
    EXPECT_EQ(by_peer(totals, Kind::user)[7], Counts(threads * rounds, 3 * threads * rounds));
    EXPECT_EQ(by_peer(totals, Kind::internal)[1], Counts(threads * rounds, 5 * threads * rounds));
}

// Sends, frees and cuts at random, and keeps the true counts in plain maps.
class RandomHistory : public testing::TestWithParam<unsigned> {
protected:
    struct Live {
        Account* account;
        std::vector<WorldRank> members;
    };

    void step() {
        const auto choice = random() % 100;
        if (live.empty() || choice < 6) return open_one();
        const std::size_t index = random() % live.size();
        if (choice < 11) {
            ledger.close(live[index].account, true);
            live.erase(live.begin() + static_cast<std::ptrdiff_t>(index));
        } else if (choice < 14) {
            cut("phase " + std::to_string(random() % 3));
        } else {
            send(live[index]);
        }
    }

    void open_one() {
        std::vector<WorldRank> members = world_of(3);
        std::shuffle(members.begin(), members.end(), random);
        const auto own = std::find(members.begin(), members.end(), 0) - members.begin();
        live.push_back(
            {&open(ledger, random() % 2 == 0 ? "a" : "b", members, static_cast<int>(own)),
             members});
    }

    void send(const Live& on) {
        const std::size_t peer = random() % on.members.size();
        const Bytes bytes = random() % 5000;
        sender.send(*on.account, static_cast<int>(peer), bytes);
        for (CountsByPeer* counts : {&totals, &since_cut}) {
            (*counts)[on.members[peer]].first += 1;
            (*counts)[on.members[peer]].second += bytes;
        }
    }

    void cut(const std::string& phase) {
        EXPECT_EQ(by_peer(ledger.flush(phase.c_str()), Kind::user), since_cut);
        for (const auto& [peer, counts] : since_cut) phase_bytes[phase] += counts.second;
        since_cut.clear();
    }

    std::mt19937 random{GetParam()};
    Ledger ledger;
    Sender sender{ledger};
    std::vector<Live> live;
    CountsByPeer totals;
    CountsByPeer since_cut;
    std::map<std::string, Bytes> phase_bytes;
};
INSTANTIATE_TEST_SUITE_P(Ledger, RandomHistory, testing::Values(1, 2, 3, 4));

TEST_P(RandomHistory, TotalsAndPhasesAreExact) {
    for (int count = 0; count < 4000; ++count) step();
    EXPECT_EQ(by_peer(ledger.totals(), Kind::user), totals);

    const Snapshot phases = ledger.take_phases();
    std::map<std::string, Bytes> stored;
    phases.for_each_label(LabelType::phase, [&](Layer layer, const char* name) {
        for (const TrafficCounter& counter : phases.layer(layer))
            stored[name] += counter.amount.bytes;
    });
    EXPECT_EQ(stored, phase_bytes);
    EXPECT_EQ(ledger.stored_phase_counters(), 0U);
    EXPECT_TRUE(ledger.take_phases().counters.empty());
}

}  // namespace
}  // namespace peerscope::test
