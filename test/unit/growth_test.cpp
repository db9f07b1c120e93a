// Folding and cuts, against plain maps of the true counts.
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <random>
#include <string>
#include <thread>
#include <tuple>

#include "common/format/matrices.h"
#include "common/format/snapshot_writer.h"
#include "common/ledger/shared_memory.h"
#include "test/unit/support.h"

namespace peerscope::test {
namespace {

using Cell = std::tuple<std::string, Kind, WorldRank>;  // the phase, or "" for the totals
using Cells = std::map<Cell, Counts>;

void add(Cells& cells, const Cell& cell, Amount amount) {
    cells[cell].first += amount.messages;
    cells[cell].second += amount.bytes;
}

// As docs/run-folder.md says. All processes of other jobs count as one, and so do all buckets.
void expand(const Snapshot& snapshot, Layer layer, const std::string& phase, Cells& cells) {
    for (const TrafficCounter& counter : snapshot.layer(layer)) {
        const auto [kind, cause, peer] = counter.subject;
        if (!stands_for_many(peer)) {
            add(cells, {phase, kind, std::max(peer, foreign)}, counter.amount);
            continue;
        }
        add(cells, {phase, kind, nobody}, {counter.amount.messages, 0});
        const CommunicatorInfo& info = *snapshot.communicator(counter.communicator);
        const Group peers = snapshot.group(info.remote != no_group ? info.remote : info.local);
        for (int at = peer == later_ranks ? info.own_position + 1 : 0; at < peers.size(); ++at) {
            if (peer != nobody && (info.remote != no_group || at != info.own_position)) {
                add(cells, {phase, kind, peers[at]}, counter.amount);
            }
        }
    }
}

void take_phases(Ledger& ledger, Cells& cells) {
    const Snapshot phases = ledger.take_phases();
    phases.for_each_label(LabelType::phase, [&](Layer layer, const char* name) {
        expand(phases, layer, name, cells);
    });
}

std::string caveats_of(const Snapshot& snapshot) {
    std::string all;
    snapshot.for_each_label(LabelType::caveat, [&](Layer /*id*/, const char* one) { all += one; });
    return all;
}

class LongHistory : public testing::TestWithParam<unsigned> {
protected:
    static constexpr WorldRank own = 3;

    struct Live {
        Account* account;
        std::vector<WorldRank> peers;
        int position;  // among the peers, or -1
        std::map<Peer, Counter*> uniform;
    };

    void step() {
        const auto choice = random() % 100;
        if (live.size() < 60) return open_one();
        const std::size_t index = random() % live.size();
        if (choice < 12) {
            ledger.close(live[index].account, true);
            live.erase(live.begin() + static_cast<std::ptrdiff_t>(index));
            ++freed;
        } else if (choice < 35) {
            cut();
        } else if (choice < 36) {
            flush();
        } else if (choice < 70) {
            send(live[index]);
        } else {
            collective(live[index]);
        }
        if (random() % 3000 == 0) take_phases(ledger, stored);
    }

    void open_one() {
        std::vector<WorldRank> local{own};
        std::vector<WorldRank> remote;
        const bool inter = random() % 5 == 0;
        for (const WorldRank rank : {foreign, foreign, 0, 1, 2, 4, 5, 6}) {
            if (random() % 4 != 0) (inter && random() % 2 == 0 ? remote : local).push_back(rank);
        }
        if (random() % 4 == 0) std::sort(local.begin(), local.end());
        if (random() % 2 == 0) std::shuffle(local.begin(), local.end(), random);
        std::shuffle(remote.begin(), remote.end(), random);
        const int position = std::find(local.begin(), local.end(), own) - local.begin();
        const std::string name = std::to_string(random() % 50);
        Account& account = open(ledger, name.c_str(), local, position, remote);
        ledger.describe(account, name.c_str(), random() % 8 == 0);
        live.push_back(
            {&account, remote.empty() ? local : remote, remote.empty() ? position : -1, {}});
    }

    void expect(Kind kind, WorldRank peer, Amount amount) {
        for (Cells* cells : {&totals, &since_cut, &since_flush})
            add(*cells, {"", kind, peer}, amount);
    }

    void send(const Live& on) {
        const std::size_t peer = random() % on.peers.size();
        const Bytes bytes = random() % 5000;
        sender.send(*on.account, static_cast<int>(peer), bytes);
        expect(Kind::user, on.peers[peer], {1, bytes});
        expect(Kind::user_sizes, on.peers[peer], {1, 0});
    }

    void collective(Live& on) {
        const Peer many = random() % 8 == 0 && on.position >= 0 ? later_ranks : every_peer;
        Counter*& counter = on.uniform[many];
        if (counter == nullptr) counter = ledger.add_counter(*on.account, {collectives, 3, many});
        if (counter->gate == Counter::resting) {
            ledger.wake(*counter);
            ++woken;
        }
        const Amount amount{1, random() % 100};
        counter->add(amount);
        expect(collectives, nobody, {1, 0});
        for (int at = 0; at < static_cast<int>(on.peers.size()); ++at) {
            if (many == every_peer ? at != on.position : at > on.position)
                expect(collectives, on.peers[at], amount);
        }
    }

    void end_phase(Cells& since, const std::string& phase) {
        for (const auto& [cell, counts] : std::exchange(since, {})) {
            if (phase.empty()) continue;
            add(phases, {phase, std::get<1>(cell), std::get<2>(cell)},
                {counts.first, counts.second});
        }
    }

    void cut() {
        const std::string phase = std::array{"", "a", "b", "stopped"}[random() % 4];
        for (const auto& [cell, counts] : since_cut) {
            if (phase != "stopped" && std::get<1>(cell) != Kind::user_sizes)
                add(recorded, cell, {counts.first, counts.second});
        }
        ledger.cut(phase.empty() ? nullptr : phase.c_str(),
                   phase == "stopped" ? Recording::off : Recording::on, &sender.recorder());
        end_phase(since_cut, phase);
    }

    void flush() {
        EXPECT_EQ(cells_of(ledger.flush("flushed")), since_flush);
        end_phase(since_flush, "flushed");
    }

    static Cells cells_of(const Snapshot& snapshot) {
        Cells cells;
        expand(snapshot, totals_layer, "", cells);
        return cells;
    }

    static constexpr Kind collectives = Kind::all_to_all;
    std::mt19937 random{GetParam()};
    Ledger ledger;
    Sender sender{ledger};
    std::vector<Live> live;
    Cells totals, since_cut, since_flush, phases, recorded, stored;
    std::size_t freed = 0;
    std::size_t woken = 0;
};
INSTANTIATE_TEST_SUITE_P(Growth, LongHistory, testing::Values(1, 2, 3, 4));

TEST_P(LongHistory, TotalsPhasesAndFlushesStayExact) {
    for (int count = 0; count < 12000; ++count) step();
    cut();
    take_phases(ledger, stored);
    const Snapshot last = ledger.totals();
    EXPECT_EQ(cells_of(last), totals);
    EXPECT_EQ(cells_of(ledger.recorded()), recorded);
    EXPECT_EQ(stored, phases);
    EXPECT_GT(woken, 100U);

    std::size_t instances = 0;
    for (const CommunicatorInfo& info : last.communicators) instances += info.instances;
    EXPECT_EQ(instances, freed + live.size());
    EXPECT_LE(last.communicators.size(), live.size() + 256 + 16 + 18);
    EXPECT_NE(caveats_of(last).find("first 256 freed"), std::string::npos);
    EXPECT_EQ(caveats_of(last).find("later phase"), std::string::npos);
}

TEST_P(LongHistory, AHistorySampleHasTheSameMatricesInFewerRows) {
    for (int count = 0; count < 4000; ++count) step();
    Snapshot reduced = ledger.totals();
    const std::size_t rows = reduced.counters.size();
    reduce_to_matrices(reduced);
    const auto in_matrices = [](Cells cells) {
        for (auto cell = cells.begin(); cell != cells.end();) {
            const auto [phase, kind, peer] = cell->first;
            cell = peer < 0 || kind == Kind::user_sizes ? cells.erase(cell) : std::next(cell);
        }
        return cells;
    };
    EXPECT_EQ(in_matrices(cells_of(reduced)), in_matrices(totals));
    EXPECT_LT(reduced.counters.size(), rows / 2);
}

void use_and_free(Ledger& ledger, Sender& sender, const std::vector<WorldRank>& members,
                  const char* name = "same") {
    const int position = std::find(members.begin(), members.end(), 0) - members.begin();
    Account& account = open(ledger, name, members, position);
    sender.send(account, 1, 8);
    ledger.add_counter(account, {Kind::all_to_all, 3, every_peer})->add({1, 8});
    ledger.close(&account, true);
}

TEST(Growth, TheFirst256AreListed) {
    Ledger ledger;
    Sender sender(ledger);
    for (int turn = 0; turn < 256; ++turn)
        use_and_free(ledger, sender, {0, 1}, std::to_string(turn).c_str());
    use_and_free(ledger, sender, {0, 1}, "0");
    EXPECT_EQ(ledger.totals().communicators.size(), 256U);
    EXPECT_EQ(caveats_of(ledger.totals()), "");
    use_and_free(ledger, sender, {0, 1}, "one too many");
    EXPECT_STREQ(ledger.totals().communicators.back().name.data(), "(further communicators)");
    EXPECT_NE(caveats_of(ledger.totals()), "");
}

TEST(Growth, NewOrdersAndSetsOfMembersTakeNoMoreMemory) {
    SharedMemory memory;
    ASSERT_TRUE(memory.open({0, 40, 1}));
    Ledger ledger(&memory);
    Sender sender(ledger);
    std::mt19937 random(1);
    const auto churn = [&](int turns) {
        for (int turn = 0; turn < turns; ++turn) {
            std::vector<WorldRank> members = world_of(40);
            std::shuffle(members.begin() + 1, members.end(), random);
            members.resize(2 + random() % 39);
            use_and_free(ledger, sender, members);
            ledger.cut("phase", Recording::off, &sender.recorder());
        }
        return std::pair{memory.header().chunk_count.load(), mallinfo2().uordblks};
    };
    const auto [chunks, heap] = churn(2000);
    const auto [later_chunks, later_heap] = churn(10000);
    EXPECT_LE(later_chunks, chunks + 1);  // a leak of one block a turn would take three
    EXPECT_LE(later_heap, heap + 20000);
}

TEST(Growth, TheRanksOfALargeNodeShareTheAllowance) {
    constexpr int ranks = 128;
    Ledger ledger;
    ledger.share_node_with(ranks - 1);
    Sender sender(ledger);
    std::mt19937 random(1);
    std::vector<WorldRank> members = world_of(ranks);
    open(ledger, "world", members, 0);
    for (int turn = 0; turn < 2000; ++turn) {
        std::shuffle(members.begin(), members.end(), random);
        use_and_free(ledger, sender, members);
    }
    const auto on_node = [](const Snapshot& counts) {
        return ranks * encode_totals(counts, SnapshotType::running, {0, ranks, 1}, {}).size();
    };
    Snapshot totals = ledger.totals();
    EXPECT_LT(on_node(totals), 2'000'000U);
    reduce_to_matrices(totals);
    EXPECT_LT(on_node(totals), 700'000U);  // a row of 32 bytes for each pair is 524,288
}

TEST(Growth, ALargeNodeStillListsSixteenBusyCommunicators) {
    Ledger ledger;
    ledger.share_node_with(255);
    Sender sender(ledger);
    for (int turn = 0; turn < 16; ++turn) {
        Account& account = open(ledger, std::to_string(turn).c_str(), world_of(256), 0);
        for (int peer = 0; peer < 256; ++peer) sender.send(account, peer, 8);
        ledger.close(&account, true);
    }
    EXPECT_EQ(caveats_of(ledger.totals()), "");
}

TEST(Growth, AFoldedUniformCollectiveRemainsOneCounterInALargeWorld) {
    Ledger ledger;
    Sender sender(ledger);
    std::vector<WorldRank> members = world_of(2000);
    for (int turn = 0; turn < 300; ++turn) {
        std::rotate(members.begin(), members.begin() + 1, members.end());
        use_and_free(ledger, sender, members);
    }
    const Snapshot totals = ledger.totals();
    EXPECT_LT(totals.counters.size(), 1000U);
    EXPECT_EQ(by_peer(totals, Kind::all_to_all)[1999], Counts(300, 2400));
}

// Its other members count on this rank to store the group.
TEST(Growth, ALongGroupIsKeptHoweverManyShortOnesCameBefore) {
    Ledger ledger;
    Sender sender(ledger);
    for (int turn = 0; turn < 300; ++turn)
        use_and_free(ledger, sender, {0, 1}, std::to_string(turn).c_str());
    std::vector<WorldRank> members = world_of(2000);
    std::shuffle(members.begin() + 1, members.end(), std::mt19937(1));
    use_and_free(ledger, sender, members, "shuffled");
    const Snapshot totals = ledger.totals();
    EXPECT_TRUE(
        std::any_of(totals.communicators.begin(), totals.communicators.end(),
                    [](const auto& one) { return same_text(one.name.data(), "shuffled"); }));

    Account& silent = open(ledger, "silent", {members.rbegin(), members.rend()}, 0);
    Snapshot reduced = ledger.totals();
    reduce_to_matrices(reduced);
    EXPECT_NE(reduced.communicator(silent.id()), nullptr);
}

TEST(Growth, OnlyTheRoutesOfTheThreadThatCutsGoToRest) {
    Ledger ledger;
    Sender own(ledger);
    Sender other(ledger);
    Account& world = open(ledger, "world", world_of(200), 0);
    std::vector<std::pair<Route*, Route*>> routes(200);
    for (int peer = 0; peer < 200; ++peer) {
        const Subject subject{Kind::user, no_cause, peer};
        routes[peer] = {&own.route(world, subject), &other.route(world, subject)};
    }
    const Counter& shared = *ledger.add_counter(world, {Kind::all_to_all, 3, every_peer});
    for (int cut = 0; cut < 3; ++cut) ledger.cut(nullptr, Recording::on, &own.recorder());
    for (const auto& [own_route, other_route] : routes) {
        EXPECT_NE(own_route->recorder, &own.recorder());
        EXPECT_EQ(other_route->recorder, &other.recorder());
    }
    EXPECT_NE(shared.gate, Counter::resting);
}

TEST(Growth, ACallThatSlipsPastAClosingGateGetsACaveat) {
    Ledger ledger;
    Account& world = open(ledger, "world", world_of(2), 0);
    Counter& first = *ledger.add_counter(world, {Kind::all_to_all, 3, every_peer});
    for (int more = 0; more < 100; ++more) ledger.add_counter(world, first.subject);
    for (int cut = 0; cut < 3; ++cut) ledger.cut(nullptr, Recording::on, nullptr);
    ASSERT_EQ(first.gate, Counter::resting);
    first.add({1, 8});
    ledger.close(&world, false);
    EXPECT_NE(caveats_of(ledger.totals()).find("later phase"), std::string::npos);
}

TEST(Growth, ThreadsThatAllSendAndCutLoseNothingFromThePhases) {
    constexpr int threads = 3;
    constexpr int peers = 100;
    constexpr int rounds = 30;
    Ledger ledger;
    Account& world = open(ledger, "world", world_of(peers), 0);
    std::vector<std::thread> workers(threads);
    for (std::thread& worker : workers) {
        worker = std::thread([&] {
            Sender sender(ledger);
            for (int message = 0; message < rounds * peers; ++message) {
                sender.send(world, message % peers, 3);
                ledger.cut("busy", Recording::on, &sender.recorder());
            }
        });
    }
    for (std::thread& worker : workers) worker.join();
    Cells stored;
    Cells expected;
    take_phases(ledger, stored);
    for (int peer = 0; peer < peers; ++peer) {
        expected[{"busy", Kind::user, peer}] = {threads * rounds, 3 * threads * rounds};
        expected[{"busy", Kind::user_sizes, peer}] = {threads * rounds, 0};
    }
    EXPECT_EQ(stored, expected);
    EXPECT_EQ(caveats_of(ledger.totals()), "");
}

}  // namespace
}  // namespace peerscope::test
