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
    TagLog::Pin* pin = tags.log.pin(4, {tags.next, tags.next});
    const int pinned = tags.next--;
    const int oldest = tags.draw(5);
    for (std::size_t call = 0; call < TagLog::capacity; ++call) tags.draw(6 + call % 2);
    EXPECT_EQ(tags.log.cause_of(oldest, forgotten), forgotten);
    EXPECT_EQ(tags.log.cause_of(pinned, forgotten), 4);
    TagLog::unpin(pin);
    EXPECT_EQ(tags.log.pin(8, {tags.next, tags.next}), pin);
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
