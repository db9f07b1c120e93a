// The sampler's accounts, on a simulated thread whose every nanosecond is known.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <random>

#include "common/sampler/schedule.h"
#include "common/sampler/use_account.h"

namespace peerscope {
namespace {

constexpr Nanoseconds micro = 1000;
constexpr Nanoseconds milli = 1'000'000;
constexpr Nanoseconds second = 1'000'000'000;
constexpr Nanoseconds tick = 4 * milli;

class SimulatedRank {
public:
    explicit SimulatedRank(std::uint64_t seed, bool yields = false)
        : uses_(*sampled_, yields, totals_, 0), schedule_(seed), due_(schedule_.next_gap(0, 1)) {
        timer().serial = 1;
    }

    enum State { user, kernel, queued, on_file, napping, asleep };

    void spend(State state, Nanoseconds length) {
        for (const Nanoseconds end = now_ + length; now_ < end;) {
            const Nanoseconds next = std::min({end, due_, now_ - now_ % tick + tick});
            if (state <= kernel) totals_.ran += next - now_;
            if (state == queued) totals_.queued += next - now_;
            now_ = next;
            if (now_ % tick == 0 && state <= kernel) count_tick(state == kernel);
            if (now_ == due_) sample(state, 0);
        }
    }

    void call(State state, Nanoseconds length, TimeKind kind = TimeKind::receive) {
        timer().open(word_of(kind));
        spend(state, length);
        timer().close();
    }

    void poll(bool found) {
        timer().open(word_of(TimeKind::poll));
        timer().note_poll(found);
        timer().close();
    }

    void stop(Nanoseconds length) {
        now_ += length;
        sample(user, length);
    }

    const Sampled& finish() {
        sample(user, 0);
        uses_.settle(totals_, 0, now_);
        return *sampled_;
    }

    Timer& timer() { return time_->timer; }
    [[nodiscard]] Nanoseconds now() const { return now_; }
    [[nodiscard]] Nanoseconds waited() const { return now_ - time_->seen.wait.since; }

private:
    void count_tick(bool in_kernel) {
        totals_.ticks.all += tick;
        if (!in_kernel) return;
        totals_.ticks.in_kernel += tick;
        uses_.note_tick_in_kernel(timer().is_inside() ? timer().call.activity : no_activity);
    }

    void sample(State state, Nanoseconds stopped) {
        constexpr std::array doings{Doing::running, Doing::running, Doing::running,
                                    Doing::on_file, Doing::napping, Doing::asleep};
        const Interval interval{now_, now_, now_ - sampled_at_ - stopped, stopped};
        const Reclaimed reclaimed = calls_.sample(timer(), doings.at(state), interval);
        schedule_.note(uses_.sample(time_->seen.activity, doings.at(state), interval, reclaimed));
        if (++samples_ % 16 == 0) uses_.settle(totals_, 0, now_);
        sampled_at_ = now_;
        due_ = now_ + schedule_.next_gap(now_, 1);
    }

    std::unique_ptr<Sampled> sampled_ = std::make_unique<Sampled>();
    std::unique_ptr<ThreadTime> time_ = std::make_unique<ThreadTime>();
    ThreadTotals totals_{};
    CallAccount calls_{time_->seen, time_->timer};
    UseAccount uses_;
    Schedule schedule_;
    Nanoseconds now_ = 0;
    Nanoseconds sampled_at_ = 0;
    Nanoseconds due_;
    int samples_ = 0;
};

using Uses = stored::UsesRow;
using Use = Nanoseconds Uses::*;
constexpr std::array<Use, 7> every_use{&Uses::computing, &Uses::kernel, &Uses::files, &Uses::asleep,
                                       &Uses::mpi,       &Uses::mpi_io, &Uses::queued};

// A few kinds of stretch in turn, of lengths around one scale.
Uses live_at_random(SimulatedRank& rank, std::uint64_t seed) {
    using Rank = SimulatedRank;
    const std::array<std::pair<Use, std::function<void(Nanoseconds)>>, 8> kinds{{
        {&Uses::computing, [&](auto length) { rank.spend(Rank::user, length); }},
        {&Uses::kernel, [&](auto length) { rank.spend(Rank::kernel, length); }},
        {&Uses::files, [&](auto length) { rank.spend(Rank::on_file, length); }},
        {&Uses::asleep, [&](auto length) { rank.spend(Rank::asleep, length); }},
        {&Uses::mpi, [&](auto length) { rank.call(Rank::user, length); }},
        {&Uses::mpi, [&](auto length) { rank.call(Rank::kernel, length); }},
        {&Uses::mpi, [&](auto length) { rank.call(Rank::asleep, length); }},
        {&Uses::mpi_io, [&](auto length) { rank.call(Rank::on_file, length, TimeKind::file); }},
    }};
    std::mt19937_64 random(seed);
    const auto between = [&](double least, double most) {
        return least * std::pow(most / least, std::uniform_real_distribution<>()(random));
    };
    const double scale = between(20 * micro, 200 * milli);
    const std::array<std::size_t, 4> chosen{0, random() % 8, random() % 8, random() % 8};
    const auto end = static_cast<Nanoseconds>(between(2 * second, 8 * second));
    Uses truth{};
    while (rank.now() < end) {
        for (const std::size_t kind : chosen) {
            const auto length = static_cast<Nanoseconds>(scale * between(0.2, 2));
            kinds.at(kind).second(length);
            truth.*kinds.at(kind).first += length;
        }
    }
    return truth;
}

TEST(Sampler, RandomLivesAreWithinThreePointsAndTheStatedError) {
    int compared = 0;
    int close = 0;
    int held = 0;
    for (std::uint64_t seed = 1; seed <= 150; ++seed) {
        SimulatedRank rank(seed);
        const Uses truth = live_at_random(rank, seed);
        const Sampled& found = rank.finish();
        Nanoseconds sum = 0;
        for (const Use use : every_use) {
            sum += found.uses.*use;
            if (truth.*use == 0 && found.uses.*use < rank.now() / 200) continue;
            const Nanoseconds error = std::abs(found.uses.*use - truth.*use);
            ++compared;
            close += error <= rank.now() * 3 / 100 ? 1 : 0;
            held += error <= found.error ? 1 : 0;
        }
        EXPECT_LT(std::abs(sum - rank.now()), rank.now() / 100) << "seed " << seed;
        EXPECT_LT(found.error, rank.now() / 12) << "seed " << seed;
    }
    EXPECT_GE(20 * close, 19 * compared);
    EXPECT_GE(20 * held, 19 * compared);
}

TEST(Sampler, AProgramThatKeepsTimeIsNotSampledInStep) {
    for (const Nanoseconds period : {milli, 1100 * micro, tick, 5500 * micro}) {
        SimulatedRank rank(7);
        while (rank.now() < 4 * second) {
            rank.call(SimulatedRank::user, period / 4);
            rank.spend(SimulatedRank::user, period * 3 / 4);
        }
        EXPECT_NEAR(rank.finish().uses.mpi, second, 120 * milli) << period;
    }
}

TEST(Sampler, NapsBetweenPollsAreWaiting) {
    SimulatedRank rank(1);
    while (rank.now() < 2 * second) {
        rank.poll(false);
        rank.spend(SimulatedRank::napping, 10 * milli);
    }
    EXPECT_NEAR(rank.waited(), 2 * second, 20 * milli);
    rank.poll(true);
    EXPECT_NEAR(rank.finish().uses.mpi, 2 * second, 20 * milli);
}

TEST(Sampler, ASleepAfterOnePollIsNot) {
    SimulatedRank rank(1);
    rank.poll(false);
    rank.spend(SimulatedRank::napping, 2 * second);
    rank.call(SimulatedRank::user, 10 * milli);
    EXPECT_NEAR(rank.finish().uses.asleep, 2 * second, 20 * milli);
}

TEST(Sampler, ALoopThatWorksBetweenItsPollsIsNoLongWait) {
    SimulatedRank rank(1);
    while (rank.now() < 2 * second) {
        rank.poll(false);
        rank.spend(SimulatedRank::user, 100 * micro);
    }
    EXPECT_LT(rank.waited(), 20 * milli);
    EXPECT_LT(rank.finish().uses.mpi, milli);
}

TEST(Sampler, AStopIsNoPartOfACall) {
    SimulatedRank rank(1);
    rank.timer().open(word_of(TimeKind::receive));
    rank.spend(SimulatedRank::user, second);
    rank.stop(60 * second);
    rank.spend(SimulatedRank::user, second);
    EXPECT_NEAR(rank.waited(), 2 * second, 10 * milli);
    const Sampled& found = rank.finish();
    EXPECT_NEAR(found.uses.mpi, 2 * second, 10 * milli);
    EXPECT_EQ(found.uses.stopped, 60 * second);
    ASSERT_EQ(found.stop_count, 1U);
    EXPECT_EQ(found.stops[0].elapsed, second);
}

TEST(Sampler, ARankThatYieldsWaitsForItsProcessorInsideMpi) {
    SimulatedRank rank(1, true);
    while (rank.now() < 4 * second) {
        rank.spend(SimulatedRank::user, 100 * micro);
        rank.call(SimulatedRank::queued, 300 * micro);
    }
    const Uses& found = rank.finish().uses;
    EXPECT_NEAR(found.queued + found.queued_in_mpi, 3 * second, 10 * milli);
    EXPECT_NEAR(found.computing, second, 120 * milli);
}

TEST(Sampler, ADaysPointsAreSpreadOverIt) {
    SimulatedRank rank(1);
    rank.spend(SimulatedRank::asleep, 86400 * second);
    const Sampled& found = rank.finish();
    ASSERT_GE(found.point_count, 12U);
    Nanoseconds before = 0;
    for (std::uint32_t index = 0; index < found.point_count; ++index) {
        EXPECT_LT(found.points.at(index).elapsed - before, rank.now() / 6);
        before = found.points.at(index).elapsed;
    }
}

}  // namespace
}  // namespace peerscope
