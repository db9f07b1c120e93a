#include "common/ledger/tag_log.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace peerscope {
namespace {

constexpr Cause forgotten = 99;

// Draws tags as a communicator does.
struct Tags {
    TagLog log;
    int next = -27;

    int draw(Cause cause, int count = 1) {
        log.begin(cause, next);
        const int first = std::exchange(next, next - count);
        log.end(next);
        return first;
    }
};

TEST(TagLog, EveryTagLeadsToTheCallThatDrewIt) {
    for (const unsigned seed : {1, 2, 3}) {
        std::mt19937 random(seed);
        Tags tags;
        std::map<int, Cause> truth;
        for (int call = 0; call < 500; ++call) {
            const auto cause = static_cast<Cause>(random() % 4);
            const auto count = static_cast<int>(random() % 3);
            const int first = cause == no_cause ? std::exchange(tags.next, tags.next - count)
                                                : tags.draw(cause, count);
            for (int tag = first; tag > first - count; --tag) truth[tag] = cause;
        }
        for (const auto& [tag, cause] : truth) ASSERT_EQ(tags.log.cause_of(tag, forgotten), cause);
    }
}

TEST(TagLog, ACallOwnsItsTagsBeforeItReturns) {
    TagLog log;
    log.begin(5, -27);
    EXPECT_EQ(log.cause_of(-28, forgotten), 5);
}

TEST(TagLog, RepeatsOfOneRoutinePushNothingOut) {
    Tags tags;
    const int oldest = tags.draw(5);
    for (std::size_t call = 0; call < 10 * TagLog::capacity; ++call) tags.draw(6);
    EXPECT_EQ(tags.log.cause_of(oldest, forgotten), 5);
}

TEST(TagLog, WhatIsPushedOutIsForgottenUnlessPinned) {
    Tags tags;
    tags.log.pin(4, {tags.next, tags.next});
    const int pinned = tags.next--;
    const int oldest = tags.draw(5);
    for (std::size_t call = 0; call < TagLog::capacity; ++call) tags.draw(6 + call % 2);
    EXPECT_EQ(tags.log.cause_of(oldest, forgotten), forgotten);
    EXPECT_EQ(tags.log.cause_of(pinned, forgotten), 4);
    tags.log.unpin({pinned, pinned});
    EXPECT_EQ(tags.log.cause_of(pinned, forgotten), forgotten);
}

TEST(TagLog, EachOfAMillionPinsKeepsItsCause) {
    TagLog log;
    constexpr int pins = 1'000'000;
    const auto cause_for = [](int tag) { return static_cast<Cause>(1 - tag % 7); };
    for (int tag = -1; tag >= -pins; --tag) log.pin(cause_for(tag), {tag, tag});
    for (int tag = -1; tag >= -pins; tag -= 2) log.unpin({tag, tag});
    for (int tag = -1; tag >= -pins; --tag) {
        ASSERT_EQ(log.cause_of(tag, forgotten), tag % 2 == 0 ? cause_for(tag) : no_cause);
    }
}

TEST(TagLog, TagsMayStartAgainFromTheTop) {
    TagLog log;
    log.begin(5, -1000);
    log.end(-1001);
    log.begin(6, -1001);
    log.end(-28);
    EXPECT_EQ(log.cause_of(-27, forgotten), 6);
    EXPECT_EQ(log.cause_of(-1000, forgotten), 5);
}

}  // namespace
}  // namespace peerscope
