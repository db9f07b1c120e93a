#include "common/ledger/pending_search.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

namespace peerscope {
namespace {

struct Wait {
    std::vector<bool> is_pending;
    PendingSearch search{};

    // Returns how many requests it looked at.
    std::uint32_t step() {
        std::uint32_t asked = 0;
        search.step(is_pending.size(), [&](std::uint32_t place) {
            ++asked;
            return is_pending.at(place);
        });
        return asked;
    }

    [[nodiscard]] std::size_t truth() const {
        return std::count(is_pending.begin(), is_pending.end(), true);
    }
};

TEST(PendingSearch, AFewRequestsAreCountedAtOnce) {
    Wait wait{{false, true, true, false, true}};
    wait.step();
    EXPECT_EQ(wait.search.total(), 3U);
    EXPECT_EQ(std::vector(wait.search.begin(), wait.search.end()),
              (std::vector<std::uint32_t>{1, 2, 4}));
}

TEST(PendingSearch, AStepIsShortAndListsOnlyWhatIsPending) {
    for (const unsigned seed : {1, 2, 3, 4, 5, 6}) {
        std::mt19937 random(seed);
        const std::uint32_t count = 1 + random() % (1U << (10 + 2 * seed));
        const std::uint32_t round = count / PendingSearch::longest_step + 1;
        Wait wait{std::vector<bool>(count, true)};
        for (std::uint32_t done = 0; done + 20 < count;) {
            for (std::uint32_t more = random() % 9000; more > 0 && done + 20 < count; --more) {
                wait.is_pending[done++] = random() % count < 3;
            }
            ASSERT_LE(wait.step(), PendingSearch::longest_step + PendingSearch::most_listed);
            for (const std::uint32_t place : wait.search) ASSERT_TRUE(wait.is_pending[place]);
        }
        for (std::uint32_t step = 0; step < 3 * round; ++step) wait.step();
        EXPECT_EQ(wait.search.total(), wait.truth());
        EXPECT_EQ(std::set(wait.search.begin(), wait.search.end()).size(),
                  std::min<std::size_t>(wait.truth(), PendingSearch::most_listed));
    }
}

TEST(PendingSearch, NoTotalIsGivenWhileRequestsComplete) {
    Wait wait{std::vector<bool>(100'000, true)};
    for (std::size_t done = 0; done < 1000; ++done) {
        wait.is_pending[99'999 - done] = false;
        wait.step();
        ASSERT_EQ(wait.search.total(), 0U);
    }
}

}  // namespace
}  // namespace peerscope
