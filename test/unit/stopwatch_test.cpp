#include "common/ledger/stopwatch.h"

#include <gtest/gtest.h>

#include <random>

namespace peerscope {
namespace {

constexpr Nanoseconds microsecond = 1000;
constexpr Nanoseconds second = 1'000'000'000;
constexpr Nanoseconds clock_cost = 25;
// Of each call, this much lies in Open MPI's binding, before the wrapper.
constexpr Nanoseconds binding = 40;

Nanoseconds made_up_time = 0;
ThreadUsage made_up_usage{};

void spend(Nanoseconds length) {
    made_up_time += length;
    made_up_usage.processor += length;
}

Nanoseconds made_up_clock() {
    spend(clock_cost);
    return made_up_time;
}

// A thread that calls as the wrappers do, and knows its true time outside MPI.
class Thread {
public:
    explicit Thread(std::uint64_t seed, bool several_threads = false)
        : settings_{made_up_clock, [] { return made_up_usage; }, clock_cost, several_threads,
                    false},
          stopwatch_(shared_, settings_, seed) {
        spend(second);
        stopwatch_.reset(timer_);
        began_ = made_up_time;
    }

    void work(Nanoseconds length) {
        spend(length);
        worked_ += length;
    }

    // A call that shows itself to be long after its first part, if it has a second.
    void call(TimeKind kind, Nanoseconds first_part, Nanoseconds second_part = 0) {
        const CallWord word = open(kind);
        spend(first_part);
        if (second_part > 0) stopwatch_.catch_up(timer_);
        spend(second_part);
        if (!timer_.close(word)) stopwatch_.stop(timer_);
    }

    // A long call whose polls come so far apart.
    void polling_call(Nanoseconds apart, int polls) {
        open(TimeKind::wait);
        stopwatch_.catch_up(timer_);
        for (int poll = 0; poll < polls; ++poll) {
            spend(apart - clock_cost);
            stopwatch_.poll_in_call(10 * microsecond);
        }
        stopwatch_.stop(timer_);
    }

    void poll(bool found) {
        const CallWord word = open(TimeKind::poll);
        spend(60);
        if (!timer_.close(word)) stopwatch_.stop_poll(timer_, found);
    }

    [[nodiscard]] Nanoseconds elapsed() const { return made_up_time - began_; }
    [[nodiscard]] const ThreadTime& shared() const { return shared_; }

    [[nodiscard]] Nanoseconds in_mpi() const {
        Nanoseconds sum = 0;
        for (const auto& spent : shared_.spent) sum += spent.exact + spent.estimated;
        return sum;
    }

    // In percentage points of the run.
    double final_error() {
        stopwatch_.settle(timer_);
        return 100.0 * static_cast<double>(in_mpi() - (elapsed() - worked_)) /
               static_cast<double>(elapsed());
    }

private:
    CallWord open(TimeKind kind) {
        spend(binding);
        timer_.open(activity_of(kind));
        if (timer_.is_due(kind)) stopwatch_.start(timer_, Turn::due);
        return activity_of(kind);
    }

    ThreadTime shared_{};
    Stopwatch::Settings settings_;
    Stopwatch stopwatch_;
    Timer timer_;
    Nanoseconds began_ = 0;
    Nanoseconds worked_ = 0;
};

TEST(Stopwatch, TimesLongCallsExactly) {
    Thread thread(1);
    for (int step = 0; step < 100; ++step) {
        thread.work(1000 * microsecond);
        thread.call(TimeKind::wait, 0, 3000 * microsecond);
    }
    const auto& spent = thread.shared().spent[activity_of(TimeKind::wait)];
    EXPECT_EQ(spent.exact, 100 * (3000 * microsecond + clock_cost));
    EXPECT_EQ(spent.estimated, 0);
}

TEST(Stopwatch, TellsPollingInVainFromCopying) {
    Thread thread(1);
    thread.polling_call(microsecond, 500);
    thread.work(microsecond);
    thread.polling_call(50 * microsecond, 100);
    EXPECT_EQ(thread.shared().idle, 500 * microsecond);
}

TEST(Stopwatch, EstimatesAnyMixOfShortCallsWithinThreePoints) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        std::mt19937_64 random(seed);
        const auto up_to = [&](Nanoseconds most) {
            return std::uniform_int_distribution<Nanoseconds>(0, most)(random);
        };
        const Nanoseconds call = 200 + up_to(3000);
        const Nanoseconds gap = up_to(Nanoseconds{300} << (seed % 7));
        Thread thread(seed);
        Nanoseconds published = 0;
        while (thread.elapsed() < second / 2) {
            thread.work(up_to(2 * gap));
            thread.call(TimeKind::send, call / 2 + up_to(call), up_to(999) == 0 ? 50'000 : 0);
            if (up_to(999) > 0) continue;
            ASSERT_GE(thread.in_mpi(), std::exchange(published, thread.in_mpi())) << seed;
        }
        EXPECT_NEAR(thread.final_error(), 0, 3) << "call " << call << ", gap " << gap;
        EXPECT_LE(thread.in_mpi(), thread.elapsed());
    }
}

TEST(Stopwatch, DoesNotKeepInStepWithAPatternOfCalls) {
    Thread thread(2);
    for (int step = 0; thread.elapsed() < second; ++step) {
        thread.call(TimeKind::send, step % 8 == 0 ? 4000 : 200);
        thread.work(1000);
    }
    EXPECT_NEAR(thread.final_error(), 0, 3);
}

TEST(Stopwatch, SeldomReadsTheClockWhileShortCallsDoNotMatter) {
    Thread thread(3);
    for (int step = 0; step < 200'000; ++step) {
        thread.call(TimeKind::send, 200);
        thread.work(100 * microsecond);
    }
    EXPECT_LT(thread.shared().clock_readings, 200'000 / 300);
    EXPECT_NEAR(thread.final_error(), 0, 0.1);
}

TEST(Stopwatch, TimesEveryCallOfSeveralThreads) {
    Thread thread(4, true);
    // Asleep while another thread polls, it never shows that it is long.
    for (int step = 0; step < 10; ++step) {
        thread.call(TimeKind::receive, 1000 * microsecond);
        thread.work(500 * microsecond);
    }
    EXPECT_NEAR(thread.final_error(), 0, 0.1);
}

TEST(Stopwatch, TakesTheGapsOfAPollLoopForWaitingUnlessTheyAreWork) {
    for (const auto& [gap, is_work] : {std::pair{100, false}, std::pair{20'000, true}}) {
        Thread thread(5);
        for (int step = 0; step < 100; ++step) {
            thread.work(1000 * microsecond);
            for (int poll = 0; poll < 2'000'000 / gap; ++poll) {
                thread.poll(false);
                is_work ? thread.work(gap) : spend(gap);
            }
            thread.poll(true);
        }
        EXPECT_NEAR(thread.final_error(), 0, 1) << gap;
    }
}

TEST(Stopwatch, KeepsTheAgeOfALoopThroughInterruptsButNotThroughWork) {
    Thread thread(7);
    for (int poll = 1; thread.elapsed() < second; ++poll) {
        thread.poll(false);
        spend(poll % 10'000 == 0 ? 200 * microsecond : 100);
    }
    EXPECT_GT(made_up_time - thread.shared().polling_since, second * 99 / 100);
    for (int poll = 0; poll < 2000; ++poll) {
        thread.work(1000 * microsecond);
        thread.poll(false);
    }
    EXPECT_LT(made_up_time - thread.shared().polling_since, 2000 * microsecond);
}

TEST(Stopwatch, TakesSleepsBetweenPollsForWaiting) {
    Thread thread(6);
    for (int step = 0; step < 100; ++step) {
        thread.work(2000 * microsecond);
        for (int poll = 0; poll < 40; ++poll) {
            thread.poll(false);
            made_up_time += 150 * microsecond;
            ++made_up_usage.sleeps;
        }
        thread.poll(true);
    }
    EXPECT_NEAR(thread.final_error(), 0, 1);
}

}  // namespace
}  // namespace peerscope
