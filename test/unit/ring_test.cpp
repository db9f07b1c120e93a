#include "tools/profiler/listeners/critical_path/ring.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace peerscope::shim::critical {
namespace {

// Both ends, on exactly the room that they ask for, so that ASan sees a step beyond it.
struct Ends {
    explicit Ends(std::size_t capacity) {
        void* memory = nullptr;
        if (posix_memalign(&memory, alignof(RingHead), Ring::room_for(capacity)) != 0) std::abort();
        room.reset(std::memset(memory, 0, Ring::room_for(capacity)));
        writer = reader = Ring(static_cast<char*>(memory), capacity);
    }

    std::unique_ptr<void, void (*)(void*)> room{nullptr, std::free};
    Ring writer;
    Ring reader;
};

// The shares are the numbers of messages to come, the likeliest to pass for one of them.
Nanoseconds share_of(int number, std::uint32_t index) { return number + index; }

void fill(ClockMessage& message, int number, std::uint32_t shares) {
    message.context = number;
    message.path.share_count = shares;
    for (std::uint32_t index = 0; index < shares; ++index)
        message.path.shares[index] = {share_of(number, index), number};
}

bool is_intact(const ClockMessage& message, int number, std::uint32_t shares) {
    bool same =
        message.context == static_cast<std::uint64_t>(number) && message.path.share_count == shares;
    for (std::uint32_t index = 0; same && index < shares; ++index) {
        const Share& share = message.path.shares[index];
        same = share.useful == share_of(number, index) && share.rank == number;
    }
    return same;
}

// One line, and then four shares to a line, of which the first is always there.
std::size_t room_of(std::uint32_t shares) { return 64 * (1 + std::max((shares + 3) / 4, 1U)); }

struct Sent {
    int number;
    std::uint32_t shares;
    bool is_diverted;
};

void compare_with_deque(std::size_t capacity, std::uint32_t fewest, std::uint32_t most) {
    std::mt19937 random(capacity + fewest);
    Ends ends(capacity);
    std::deque<Sent> reference;
    std::size_t held = 0;
    std::size_t written = 0;
    int diverted = 0;
    int times_full = 0;
    for (int step = 0, number = 0; step < 3000; ++step) {
        // Writer and reader take turns to be the quicker, so the ring runs both full and empty.
        if (random() % 8 < (step / 100 % 3 == 0 ? 7U : 2U)) {
            const std::uint32_t shares = fewest + random() % (most - fewest + 1);
            ClockMessage* slot = ends.writer.reserve();
            reference.push_back({number, shares, slot == nullptr});
            if (slot != nullptr) {
                fill(*slot, number++, shares);
                ends.writer.commit(*slot);
                held += room_of(shares);
                written += room_of(shares);
            } else {
                ASSERT_GT(held + room_of(32), capacity) << "it is full too early";
                ClockMessage elsewhere{};
                ends.writer.divert(elsewhere);
                ++number, ++diverted, ++times_full;
            }
        } else if (!reference.empty()) {
            const Sent oldest = reference.front();
            reference.pop_front();
            oldest.is_diverted ? ends.reader.pop_diverted() : ends.reader.pop();
            diverted -= oldest.is_diverted ? 1 : 0;
            held -= oldest.is_diverted ? 0 : room_of(oldest.shares);
        }
        const ClockMessage* front = ends.reader.front();
        ASSERT_EQ(front != nullptr, !reference.empty() && !reference.front().is_diverted);
        ASSERT_TRUE(front == nullptr ||
                    is_intact(*front, reference.front().number, reference.front().shares));
        ASSERT_EQ(ends.reader.awaits_diverted(), diverted > 0);
    }
    EXPECT_GT(times_full, 0);
    EXPECT_GT(written, 10 * capacity);
}

TEST(Ring, AgreesWithADequeForEachCountOfShares) {
    for (std::uint32_t shares = 0; shares <= 32; ++shares) {
        SCOPED_TRACE(shares);
        compare_with_deque(2048, shares, shares);
    }
}

TEST(Ring, AgreesWithADequeForMixedSizes) {
    for (const std::size_t capacity : {1024, 2048, 4096, 8192}) {
        SCOPED_TRACE(capacity);
        compare_with_deque(capacity, 0, 32);
    }
}

TEST(Ring, AMessageIsUnseenUntilItIsCommitted) {
    Ends ends(1024);
    ClockMessage& message = *ends.writer.reserve();
    fill(message, 1, 5);
    EXPECT_EQ(ends.reader.front(), nullptr);
    ends.writer.commit(message);
    EXPECT_EQ(ends.reader.front(), &message);
}

TEST(Ring, KeepsTheOrderBetweenTwoThreads) {
    constexpr int count = 3000;
    const auto shares_in = [](int number) { return static_cast<std::uint32_t>(number * 7 % 33); };
    Ends ends(8192);
    // Only the ring orders the threads' use of this, as of the messages. TSan checks that.
    std::vector<int> was_diverted(count);
    std::atomic<bool> reader_is_done{false};
    std::thread writer([&] {
        for (int number = 0; number < count; ++number) {
            ClockMessage* slot = ends.writer.reserve();
            // Mostly it waits for room, or on one core the ring would hardly be used.
            while (slot == nullptr && number % 4 != 0 && !reader_is_done) {
                std::this_thread::sleep_for(std::chrono::microseconds(1));
                slot = ends.writer.reserve();
            }
            ClockMessage elsewhere{};
            fill(slot != nullptr ? *slot : elsewhere, number, shares_in(number));
            was_diverted[number] = slot == nullptr ? 1 : 0;
            slot != nullptr ? ends.writer.commit(*slot) : ends.writer.divert(elsewhere);
        }
    });
    int number = 0;
    const Nanoseconds deadline = monotonic_clock() + 60'000'000'000;
    while (number < count && monotonic_clock() < deadline) {
        // In this order: what was committed before a diverted message comes first.
        const bool awaits_diverted = ends.reader.awaits_diverted();
        if (const ClockMessage* message = ends.reader.front()) {
            if (!is_intact(*message, number, shares_in(number))) break;
            ends.reader.pop();
            ++number;
        } else if (awaits_diverted) {
            if (was_diverted[number] == 0) break;
            ends.reader.pop_diverted();
            ++number;
        } else {
            std::this_thread::sleep_for(std::chrono::microseconds(1));
        }
    }
    reader_is_done = true;
    writer.join();
    EXPECT_EQ(number, count);
}

}  // namespace
}  // namespace peerscope::shim::critical
