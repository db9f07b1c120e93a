#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "common/collector/last_calls.h"
#include "common/collector/time_profile.h"
#include "common/format/history.h"
#include "common/format/snapshot_writer.h"
#include "test/unit/support.h"

namespace peerscope::test {
namespace {

class Watching : public testing::Test {
protected:
    void SetUp() override { ASSERT_TRUE(memory_.open({0, 5000, 1})); }

    Reading read() { return WatchedRank(dup(memory_.file())).read(false); }

    std::string facts() {
        const Reading reading = read();
        return {reading.facts.c_str(), reading.facts.size()};
    }

    SharedMemory memory_;
    Ledger ledger_{&memory_};
    Sender sender_{ledger_};
};

TEST_F(Watching, TheCollectorSeesWhatTheRankSees) {
    Account& world = open(ledger_, "world", world_of(5000), 0);
    CountsByPeer expected;
    for (int peer = 0; peer < 5000; ++peer) {
        sender_.send(world, peer, peer + 1);
        expected[peer] = {1, peer + 1};
    }
    EXPECT_GT(memory_.header().chunk_count, 3U);
    EXPECT_EQ(by_peer(read().counts, Kind::user), expected);
    EXPECT_EQ(facts(), "");
}

TEST_F(Watching, DeathInTheMiddleOfAChangeGivesACaveat) {
    sender_.send(open(ledger_, "world", world_of(2), 0), 1, 8);
    ++memory_.header().generation;
    EXPECT_NE(facts().find("may be inexact"), std::string::npos);
}

TEST_F(Watching, CountsGoOnInPrivateMemoryWhenSharedMemoryFails) {
    Account& world = open(ledger_, "world", world_of(5000), 0);
    WatchedRank rank(dup(memory_.file()));
    close(memory_.file());
    for (int peer = 0; peer < 5000; ++peer) sender_.send(world, peer, 1);
    EXPECT_EQ(by_peer(ledger_.totals(), Kind::user).size(), 5000U);
    EXPECT_NE(std::strstr(rank.read(true).facts.c_str(), "counts are missing"), nullptr);
}

// The sanitizers are the judge of this one.
TEST_F(Watching, OverwrittenMemoryIsReadWithinItsBounds) {
    Account& odd = open(ledger_, "odd", {9, 1, 2, 3, 7, 5}, 0);
    for (int peer = 0; peer < 6; ++peer) sender_.send(odd, peer, 100);
    ledger_.add_caveat("A sentence.");
    ledger_.flush("phase");
    const struct {
        ProfilerState state;
        RoutineMeaning meaning;
    } profiler{{0, 0, 0, 0, 0, no_routine, 1}, {{"MPI_Recv"}, 0xfe}};
    const SharedCall call{0, 1, 1, 2, 0, 0, 1};
    ledger_.add_state(StateKind::profiler, &profiler, sizeof profiler);
    ledger_.add_state(StateKind::thread, &call, sizeof call);
    const struct {
        SharedTimes times;
        SharedTimesOwner owner;
    } times{{2, 30, 10, 20, 8}, {1, 0}};
    const SharedPhase phase{1, 1, 0, 1};
    ledger_.add_state(StateKind::times, &times, sizeof times);
    ledger_.add_state(StateKind::phase, &phase, sizeof phase);
    ASSERT_FALSE(time_profile(read(), true).empty());

    constexpr std::size_t words = 1200;
    const int file = memory_.file();
    std::mt19937 random(1);
    int noticed = 0;
    for (int round = 0; round < 2000; ++round) {
        const auto offset = static_cast<off_t>(SharedHeader::room + 4 * (random() % words));
        std::uint32_t before = 0;
        const std::uint32_t wrong = random() >> (random() % 32);
        ASSERT_EQ(pread(file, &before, 4, offset) + pwrite(file, &wrong, 4, offset), 8);
        Reading reading = read();
        noticed += std::strstr(reading.facts.c_str(), "overwrote") != nullptr ? 1 : 0;
        time_profile(reading, true);
        Extras calls;
        calls.calls = last_calls(reading);
        add_long_calls(calls, reading, {}, true);
        add_time(calls, reading.time, {}, reading.counts);
        EXPECT_FALSE(encode_totals(reading.counts, SnapshotType::running, reading.origin,
                                   reading.facts, calls)
                         .empty());
        HistorySample().add(std::move(reading.counts), reading.origin, reading.facts);
        ASSERT_EQ(pwrite(file, &before, 4, offset), 4);
    }
    EXPECT_GT(noticed, 0);
}

TEST(History, AWeekLeavesEvenlySpacedMomentsAndNeverMoreThanTheLimit) {
    const std::string path = testing::TempDir() + "history-" + std::to_string(getpid());
    History history{Text(path.c_str())};
    constexpr std::uint64_t week = 7 * 24 * 360;
    for (std::uint64_t tick = 1; tick <= week; ++tick) {
        if (!history.wants(tick)) continue;
        history.add(tick, Text().format("%7d\n", static_cast<int>(tick)), 1);
        ASSERT_LE(std::filesystem::file_size(path), 8 * History::most_samples);
    }
    std::ifstream file(path);
    std::uint64_t expected = 0;
    for (std::uint64_t tick = 0; file >> tick;) EXPECT_EQ(tick, expected += 1024);
    EXPECT_EQ(expected, week / 1024 * 1024);
    std::filesystem::remove(path);
}

TEST(History, ALargeOneKeepsEverySummaryAndAFewWholeSamples) {
    const std::string path = testing::TempDir() + "large-" + std::to_string(getpid());
    History history{Text(path.c_str())};
    const std::string ranks(1'000'000, 'r');
    for (std::uint64_t tick = 1; tick <= 100; ++tick) {
        Frame summary(SnapshotType::summary, {0, 128, 1});
        summary.add(stored::SummaryRow{ranks.size(), tick, 0, 0, 0, 0, 0});
        if (history.wants(tick)) history.add(tick, summary.finish().append(ranks.c_str()), 128);
        ASSERT_LT(std::filesystem::file_size(path), 4'100'000U);
    }
    std::ifstream file(path);
    std::vector<std::uint64_t> whole;
    std::uint64_t expected = 0;
    stored::SummaryRow row{};
    // The row follows a header of 48 bytes and a heading of 8.
    while (file.ignore(56).read(reinterpret_cast<char*>(&row), sizeof row)) {
        EXPECT_EQ(row.user_messages, expected += 2);
        if (row.length != 0) whole.push_back(row.user_messages);
        file.seekg(static_cast<std::streamoff>(row.length), std::ios::cur);
    }
    EXPECT_EQ(expected, 100U);
    EXPECT_EQ(whole, (std::vector<std::uint64_t>{32, 64, 96}));
    std::filesystem::remove(path);
}

}  // namespace
}  // namespace peerscope::test
