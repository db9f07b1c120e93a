#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>
#include <string>

#include "common/base/output.h"
#include "common/format/prof_writer.h"
#include "common/format/snapshot_writer.h"
#include "test/unit/support.h"

namespace peerscope::test {
namespace {

std::string histogram(const std::map<std::size_t, int>& filled) {
    std::string text;
    for (std::size_t bucket = 0; bucket < 66; ++bucket) {
        text += (bucket == 0 ? "\t" : ",") +
                std::to_string(filled.count(bucket) == 0 ? 0 : filled.at(bucket));
    }
    return text + "\n";
}

class Prof : public testing::Test {
protected:
    Prof() {
        Sender sender(ledger);
        Account& world = open(ledger, "two\twords", world_of(3), 0);
        sender.send(world, 1, 100);
        sender.send(world, 1, 0, Kind::internal, 3);
        sender.send(world, 2, 8, Kind::internal, 3);
        sender.route(world, {Kind::rma_get, no_cause, 2}).amount->add({1, 16});
        ledger.add_counter(world, {Kind::one_to_all, 3, every_peer})->add({1, 8});
        ledger.describe(open(ledger, "", {0}, 0), "private", true);
    }

    Ledger ledger;
    const std::string rest =
        "# OSC\nS\t0\t2\t0 bytes\t1 msgs sent\nR\t0\t2\t16 bytes\t1 msgs sent\n"
        "# COLLECTIVES\nC\t0\t1\t8 bytes\t1 msgs sent\nC\t0\t2\t8 bytes\t1 msgs sent\n"
        "D\ttwo\\twords\tprocs: 0,1,2\nO2A\t0\t16 bytes\t1 msgs sent\n"
        "A2O\t0\t0 bytes\t0 msgs sent\nA2A\t0\t0 bytes\t0 msgs sent\n";
};

TEST_F(Prof, TheHistogramIsOnTheILineOnlyWithoutAnELine) {
    EXPECT_EQ(format_prof(ledger.totals(), 0, Internal::apart).c_str(),
              "# POINT TO POINT\nE\t0\t1\t100 bytes\t1 msgs sent" + histogram({{0, 1}, {7, 1}}) +
                  "I\t0\t1\t0 bytes\t1 msgs sent\nI\t0\t2\t8 bytes\t1 msgs sent" +
                  histogram({{4, 1}}) + rest);
}

TEST_F(Prof, TogetherThereAreNoILines) {
    EXPECT_EQ(format_prof(ledger.totals(), 0, Internal::with_user).c_str(),
              "# POINT TO POINT\nE\t0\t1\t100 bytes\t2 msgs sent" + histogram({{0, 1}, {7, 1}}) +
                  "E\t0\t2\t8 bytes\t1 msgs sent" + histogram({{4, 1}}) + rest);
}

TEST(Frame, TheChecksumIsTheStandardOne) { EXPECT_EQ(crc32_of("123456789", 9), 0xcbf43926); }

TEST(Frame, OnlyRankZeroOfAnIrregularGroupWritesItsMembers) {
    std::vector<WorldRank> members = world_of(3000);
    for (std::size_t index = 0; index < members.size(); index += 3)
        std::swap(members[index], members[index + 1]);
    const auto size_at = [&](int position) {
        Ledger ledger;
        open(ledger, "irregular", members, position);
        return encode_totals(ledger.totals(), SnapshotType::final, {0, 3000, 0}, Text()).size();
    };
    EXPECT_GT(size_at(0), 1000U * 24);
    EXPECT_LT(size_at(1), 200U);
}

TEST(Output, AFileSizeLimitIsAnErrorAndNotASignal) {
    const std::string path = testing::TempDir() + "peerscope-limited-" + std::to_string(getpid());
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit tight{4, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tight);
    const int error = write_file(path.c_str(), Text("more than four bytes"));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_EQ(error, EFBIG);
    EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Output, EachTopicIsSaidOnce) {
    const std::string top = testing::TempDir() + "peerscope-meeting-" + std::to_string(getpid());
    const std::string folder = top + "/with/parents";
    ASSERT_EQ(make_folders(folder.c_str()), 0);
    EXPECT_TRUE(first_to_say(folder.c_str(), "full"));
    EXPECT_FALSE(first_to_say(folder.c_str(), "full"));
    EXPECT_TRUE(first_to_say(folder.c_str(), "denied"));
    std::filesystem::remove_all(top);
}

}  // namespace
}  // namespace peerscope::test
