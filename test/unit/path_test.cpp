#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>
#include <vector>

#include "tools/profiler/listeners/critical_path/thread_clock.h"

namespace peerscope::shim::critical {
namespace {

using Triple = std::array<Nanoseconds, 3>;  // useful, outside MPI, outside OpenMP
using Shares = std::map<std::int64_t, Nanoseconds>;

Triple triple(const Times& times) {
    return {times.useful, times.outside_mpi, times.outside_openmp};
}

Shares shares_of(const Path& path) {
    Shares shares;
    for (std::uint32_t index = 0; index < path.share_count; ++index)
        shares[path.shares[index].rank] += path.shares[index].useful;
    return shares;
}

Nanoseconds sum_of(const Shares& shares) {
    Nanoseconds sum = 0;
    for (const auto& [rank, useful] : shares) sum += useful;
    return sum;
}

Path merged(Path one, const Path& other) {
    one.merge(other);
    return one;
}

Path path_of(int rank, Nanoseconds useful) {
    Path path;
    path.length = {useful, useful, useful};
    path.credit(rank, useful);
    return path;
}

// The values are small, so that there are ties.
Path random_path(std::mt19937& random) {
    Path path;
    for (int rank = static_cast<int>(random() % 12); rank > 0; --rank) {
        const Nanoseconds work = 1 + random() % 3;
        path.credit(rank, work);
        path.length.useful += work;
    }
    path.length.outside_mpi = path.length.useful + random() % 20;
    path.length.outside_openmp = path.length.useful + random() % 20;
    path.note_event(random() % 20, 0);
    return path;
}

TEST(Path, MergeIsCommutativeAssociativeAndIdempotent) {
    const auto lengths = [](const Path& path) { return std::pair(triple(path.length), path.when); };
    std::mt19937 random(1);
    for (int round = 0; round < 1000; ++round) {
        const Path a = random_path(random);
        const Path b = random_path(random);
        const Path c = random_path(random);
        ASSERT_EQ(lengths(merged(a, b)), lengths(merged(b, a)));
        ASSERT_EQ(lengths(merged(merged(a, b), c)), lengths(merged(a, merged(b, c))));
        ASSERT_EQ(lengths(merged(a, a)), lengths(a));
        ASSERT_EQ(lengths(merged({}, a)), lengths(a));
        ASSERT_EQ(sum_of(shares_of(merged(a, b))), std::max(a.length.useful, b.length.useful));
    }
}

TEST(Path, MergeTakesEachLengthTheSharesAndTheEventFromWhereTheyAreGreatest) {
    Path longer = path_of(1, 50);
    longer.note_event(100, 1);
    Path later = path_of(2, 30);
    later.length.outside_openmp = 70;
    later.note_event(200, 2);
    for (const Path& both : {merged(longer, later), merged(later, longer)}) {
        EXPECT_EQ(triple(both.length), (Triple{50, 50, 70}));
        EXPECT_EQ(shares_of(both), (Shares{{1, 50}}));
        EXPECT_EQ(std::pair(both.when, both.rank), std::pair(Nanoseconds{200}, 2));
    }
}

TEST(Path, TheThirtyThirdRankDisplacesTheSmallestShare) {
    Path path;
    Shares expected;
    for (int rank = 0; rank <= 32; ++rank)
        path.credit(rank, expected[rank] = rank == 7 ? 1 : 100 + rank);
    expected.erase(7);
    EXPECT_EQ(shares_of(path), expected);
}

Shares charged(const Path& late, const Path& own, int waiter, Nanoseconds waited) {
    Shares charges;
    late.divide_wait(own, waiter, waited,
                     [&](const Share& share, Nanoseconds time) { charges[share.rank] += time; });
    return charges;
}

Path path_through(const Shares& shares) {
    Path path;
    for (const auto& [rank, useful] : shares) {
        path.credit(static_cast<int>(rank), useful);
        path.length.useful += useful;
    }
    return path;
}

TEST(Path, AWaitGoesToTheWorkThatTheWaitersPathLacks) {
    const Path own = path_through({{0, 900}, {1, 30}, {2, 30}});
    const Path late = path_through({{0, 1028}, {1, 30}});
    EXPECT_EQ(charged(late, own, 2, 64), (Shares{{0, 64}}));
    // The rest of a longer wait is the network's.
    EXPECT_EQ(charged(late, own, 2, 5000), (Shares{{0, 98}}));
    EXPECT_EQ(charged(own, late, 1, 64), Shares{});
}

TEST(Path, NoMoreIsChargedThanWasWaitedAndNothingToTheWaiter) {
    std::mt19937 random(1);
    for (int round = 0; round < 1000; ++round) {
        const Nanoseconds waited = random() % 20;
        const Shares charges = charged(random_path(random), random_path(random), 3, waited);
        ASSERT_LE(sum_of(charges), waited);
        ASSERT_EQ(charges.count(3), 0U);
    }
}

constexpr Counting running(int rank, std::uint32_t phase = 1) { return {true, phase, rank}; }
constexpr Counting stopped(int rank) { return {false, 0, rank}; }

Paths paths_at(ThreadClock& clock, Nanoseconds when) {
    Paths paths;
    clock.merge_into(paths, when);
    return paths;
}

// The reference: the whole happens-before graph, searched once it is complete.
class Graph {
public:
    struct Edge {
        std::size_t from;
        Triple weight;
        bool is_message = false;
    };

    std::size_t add_event(int rank, std::vector<Edge> edges) {
        events_.push_back({rank, std::move(edges)});
        return events_.size() - 1;
    }

    struct Longest {
        Triple length;
        Shares shares;
    };

    // Edges lead to later events, so one pass in their order will do.
    [[nodiscard]] std::vector<Longest> longest_paths(bool follows_messages) const {
        std::vector<Longest> found;
        for (const Event& event : events_) {
            Longest best{};
            for (const auto& [from, weight, is_message] : event.edges) {
                if (is_message && !follows_messages) continue;
                if (found[from].length[0] + weight[0] > best.length[0]) {
                    best.shares = found[from].shares;
                    if (weight[0] > 0) best.shares[event.rank] += weight[0];
                }
                for (std::size_t kind = 0; kind < weight.size(); ++kind) {
                    best.length[kind] =
                        std::max(best.length[kind], found[from].length[kind] + weight[kind]);
                }
            }
            found.push_back(best);
        }
        return found;
    }

private:
    struct Event {
        int rank;
        std::vector<Edge> edges;
    };

    std::vector<Event> events_;
};

// Plays a random program through the clocks as the listener does, and draws its graph. Waiting
// makes a thread's time pass, but is the weight of no edge.
class RandomProgram {
public:
    RandomProgram(unsigned seed, int ranks, int threads)
        : random_(seed), threads_(ranks * threads), sync_points_(ranks) {
        for (int index = 0; index < ranks * threads; ++index) {
            Thread& thread = threads_[index];
            thread.rank = index % ranks;
            thread.now = duration();
            thread.event = graph_.add_event(thread.rank, {});
            thread.clock.adopt(Activity::useful, running(thread.rank), thread.now);
        }
    }

    void step() {
        Thread& thread = threads_[random_() % threads_.size()];
        const Nanoseconds work = duration();
        pass(thread, {work, work, work});
        const auto choice = random_() % 8;
        if (choice < 3) return send(thread);
        if (choice < 6) return receive(thread, 1 + choice % 2);
        choice == 6 ? release(thread) : acquire(thread);
    }

    void expect_longest_paths() {
        const auto anywhere = graph_.longest_paths(true);
        // A message is MPI's edge even if it goes to another thread of the same rank.
        const auto in_process = graph_.longest_paths(false);
        for (Thread& thread : threads_) {
            Paths paths;
            thread.clock.count_into(stopped(thread.rank), paths, thread.now);
            ASSERT_EQ(triple(paths.path.length), anywhere[thread.event].length);
            ASSERT_EQ(triple(paths.process), in_process[thread.event].length);
            ASSERT_EQ(triple(thread.clock.own_times()[1]), thread.own);
            ASSERT_EQ(shares_of(paths.path), anywhere[thread.event].shares);
            ASSERT_EQ(sum_of(shares_of(paths.path)), paths.path.length.useful);
        }
    }

private:
    struct Thread {
        ThreadClock clock;
        int rank;
        Nanoseconds now;
        std::size_t event;
        Triple own;
    };
    struct Message {
        Path path;
        std::size_t event;
    };
    struct SyncPoint {
        Paths paths;
        Nanoseconds latest;
        std::vector<Graph::Edge> edges;
    };

    // So many values that no two paths are equally long, which would leave the shares open.
    Nanoseconds duration() { return 1 + random_() % 1'000'000'000; }

    void pass(Thread& thread, const Triple& weight) {
        thread.now += *std::max_element(weight.begin(), weight.end());
        thread.event = graph_.add_event(thread.rank, {{thread.event, weight}});
        for (std::size_t kind = 0; kind < weight.size(); ++kind) thread.own[kind] += weight[kind];
    }

    void join(Thread& thread, std::vector<Graph::Edge> edges, Nanoseconds latest) {
        edges.push_back({thread.event, {}});
        thread.event = graph_.add_event(thread.rank, std::move(edges));
        thread.now = std::max(thread.now, latest);
    }

    void send(Thread& thread) {
        Message& message = messages_.emplace_back(Message{{}, thread.event});
        thread.clock.turn_to(Activity::in_mpi, thread.now);
        thread.clock.copy_length_to(message.path);
        message.path.when = thread.now;
        pass(thread, {0, 0, duration()});
        thread.clock.leave_mpi(never, thread.now);
    }

    void receive(Thread& thread, std::size_t count) {
        thread.clock.turn_to(Activity::in_mpi, thread.now);
        Nanoseconds awaited = never;
        for (; count > 0 && !messages_.empty(); --count) {
            const auto message = messages_.begin() + random_() % messages_.size();
            thread.clock.merge_length(message->path);
            awaited = std::max(awaited, message->path.when);
            join(thread, {{message->event, {}, true}}, awaited);
            messages_.erase(message);
        }
        pass(thread, {0, 0, duration()});
        thread.clock.leave_mpi(awaited, thread.now);
    }

    void release(Thread& thread) {
        SyncPoint& point = sync_points_[thread.rank];
        thread.clock.turn_to(Activity::in_openmp, thread.now);
        thread.clock.merge_into(point.paths, thread.now);
        point.edges.push_back({thread.event, {}});
        point.latest = std::max(point.latest, thread.now);
        pass(thread, {0, duration(), 0});
        thread.clock.turn_to(Activity::useful, thread.now);
    }

    void acquire(Thread& thread) {
        const SyncPoint point = std::exchange(sync_points_[thread.rank], {});
        thread.clock.turn_to(Activity::in_openmp, thread.now);
        join(thread, point.edges, point.latest);
        pass(thread, {0, duration(), 0});
        thread.clock.absorb(point.paths, thread.now);
        thread.clock.turn_to(Activity::useful, thread.now);
    }

    std::mt19937 random_;
    Graph graph_;
    std::vector<Thread> threads_;
    std::vector<Message> messages_;
    std::vector<SyncPoint> sync_points_;  // by rank
};

TEST(ThreadClock, FindsTheLongestPathsOfARandomProgram) {
    for (unsigned seed = 0; seed < 36; ++seed) {
        SCOPED_TRACE(seed);
        RandomProgram program(seed, 1 + seed % 12, 1 + seed / 12);
        for (int step = 0; step < 400; ++step) program.step();
        ASSERT_NO_FATAL_FAILURE(program.expect_longest_paths());
    }
}

TEST(ThreadClock, ARelayThrough40RanksKeepsItsLengthAndThe32LargestShares) {
    Path baton;
    Shares largest;
    Nanoseconds now = 0;
    for (int rank = 0; rank < 40; ++rank) {
        ThreadClock clock;
        clock.adopt(Activity::in_mpi, running(rank), 0);
        clock.merge_length(baton);
        clock.leave_mpi(now, now);
        clock.turn_to(Activity::in_mpi, now += 100 + rank);
        clock.copy_length_to(baton);
        if (rank >= 8) largest[rank] = 100 + rank;
    }
    EXPECT_EQ(triple(baton.length), (Triple{now, now, now}));
    EXPECT_EQ(shares_of(baton), largest);
}

TEST(ThreadClock, WaitingInMpiIsOnNoClock) {
    for (const Nanoseconds wait : {0, 1, 1'000'000}) {
        ThreadClock clock;
        clock.adopt(Activity::useful, running(0), 1000);
        clock.turn_to(Activity::in_mpi, 1100);
        EXPECT_EQ(triple(paths_at(clock, 1100 + wait).path.length), (Triple{100, 100, 100}));
        clock.leave_mpi(1100 + wait, 1107 + wait);
        EXPECT_EQ(triple(paths_at(clock, 1127 + wait).path.length), (Triple{120, 120, 127}));
    }
}

TEST(ThreadClock, WaitingInOpenMpIsOnNoClock) {
    for (const Nanoseconds wait : {0, 1, 1'000'000}) {
        ThreadClock clock;
        clock.adopt(Activity::useful, running(0), 1000);
        clock.turn_to(Activity::in_openmp, 1100);
        Paths other;
        other.path.note_event(1100 + wait, 0);
        clock.absorb(other, 1103 + wait);
        clock.turn_to(Activity::useful, 1107 + wait);
        EXPECT_EQ(triple(paths_at(clock, 1127 + wait).path.length), (Triple{120, 127, 120}));
    }
}

TEST(ThreadClock, WaitingForAProcessorIsTakenOutOfTheWorkThatItMustHaveBeenIn) {
    ThreadClock clock;
    clock.adopt(Activity::useful, running(0), 1000);
    clock.discount(0, 1000);
    EXPECT_EQ(clock.discount(400, 2000), 400);
    clock.turn_to(Activity::in_mpi, 2000);
    EXPECT_EQ(clock.discount(900, 3000), 0);
    clock.leave_mpi(3000, 3000);
    clock.turn_to(Activity::in_mpi, 3100);
    clock.leave_mpi(3150, 3150);
    EXPECT_EQ(clock.discount(250, 4150), 200);
    EXPECT_EQ(paths_at(clock, 4150).path.length.useful, 600 + 100 + 800);
    EXPECT_EQ(clock.processor_waits().all, 400 + 900 + 250);
    EXPECT_EQ(clock.processor_waits().at_work, 400 + 200);
}

TEST(ThreadClock, TheLongestStretchOutlastsALittleWorkAfterASend) {
    ThreadClock clock;
    Path sent;
    clock.offer_stretch(1, 800);
    clock.offer_stretch(2, 700);
    clock.copy_length_to(sent);
    clock.offer_stretch(3, 60);
    EXPECT_EQ(clock.stretch(), 1U);
    clock.offer_stretch(4, 60);
    EXPECT_EQ(clock.stretch(), 4U);
}

TEST(ThreadClock, AnEventFromTheFutureTakesNoTimeAway) {
    ThreadClock clock;
    clock.adopt(Activity::useful, running(0), 0);
    clock.turn_to(Activity::in_mpi, 100);
    clock.leave_mpi(5000, 110);
    EXPECT_EQ(triple(paths_at(clock, 130).path.length), (Triple{120, 120, 120}));
}

TEST(ThreadClock, ATimeThatWasReadTooEarlyCountsNothingTwice) {
    ThreadClock clock;
    clock.adopt(Activity::useful, running(0), 0);
    paths_at(clock, 100);
    clock.turn_to(Activity::in_mpi, 90);
    clock.leave_mpi(never, 95);
    EXPECT_EQ(triple(paths_at(clock, 130).path.length), (Triple{130, 130, 130}));
}

TEST(ThreadClock, StandsStillWhileStopped) {
    ThreadClock clock;
    Paths ignored;
    clock.adopt(Activity::useful, running(0), 0);
    clock.count_into(stopped(0), ignored, 100);

    clock.turn_to(Activity::in_mpi, 200);
    clock.merge_length(path_of(1, 9000));
    clock.leave_mpi(250, 300);
    clock.turn_to(Activity::in_openmp, 400);
    clock.absorb({{9000, 9000, 9000}, path_of(2, 9000)}, 450);
    clock.turn_to(Activity::useful, 500);
    EXPECT_EQ(triple(paths_at(clock, 600).path.length), (Triple{100, 100, 100}));

    clock.count_into(running(0), ignored, 700);
    const Paths paths = paths_at(clock, 720);
    EXPECT_EQ(triple(paths.path.length), (Triple{120, 120, 120}));
    EXPECT_EQ(triple(paths.process), (Triple{120, 120, 120}));
    EXPECT_EQ(shares_of(paths.path), (Shares{{0, 120}}));
}

TEST(ThreadClock, APhaseGetsTheThreadsOwnTimeOfAllItsVisits) {
    ThreadClock clock;
    Paths paths;
    clock.adopt(Activity::useful, running(0, 1), 0);
    clock.count_into(running(0, 3), paths, 10);
    clock.turn_to(Activity::in_mpi, 210);
    clock.merge_length(path_of(1, 9000));
    clock.leave_mpi(300, 305);
    clock.count_into(stopped(0), paths, 305);
    clock.count_into(running(0, 1), paths, 1000);
    clock.count_into(stopped(0), paths, 1030);

    std::vector<Triple> by_phase;
    for (const Times& times : clock.own_times()) by_phase.push_back(triple(times));
    EXPECT_EQ(by_phase, (std::vector<Triple>{{}, {40, 40, 40}, {}, {200, 200, 205}}));
    EXPECT_EQ(shares_of(paths.path), (Shares{{0, 30}, {1, 9000}}));
}

TEST(ThreadClock, IsAdoptedOnlyAfterItsThreadHasEndedAndSkipsTheTimeBetween) {
    ThreadClock clock;
    ASSERT_TRUE(clock.adopt(Activity::useful, running(0), 0));
    EXPECT_FALSE(clock.adopt(Activity::useful, running(0), 50));
    clock.turn_to(Activity::ended, 100);
    EXPECT_EQ(triple(paths_at(clock, 500).process), (Triple{100, 100, 100}));
    ASSERT_TRUE(clock.adopt(Activity::useful, running(0), 1000));
    EXPECT_EQ(triple(paths_at(clock, 1020).process), (Triple{120, 120, 120}));
}

TEST(ThreadClock, LosesNoTimeWhileAnotherThreadChangesItsPhase) {
    constexpr Nanoseconds steps = 5000;
    ThreadClock clock;
    Paths paths;
    clock.adopt(Activity::useful, running(0), 0);
    std::thread other([&] {
        for (int step = 0; step < steps; ++step)
            clock.count_into(running(0, 1 + step % 2), paths, 0);
    });
    for (Nanoseconds step = 0; step < steps; ++step) {
        clock.turn_to(Activity::in_mpi, 10 * step + 7);
        clock.leave_mpi(never, 10 * step + 10);
    }
    other.join();
    clock.count_into(stopped(0), paths, 10 * steps);
    const Vector<Times> by_phase = clock.own_times();
    EXPECT_EQ(triple(by_phase[1].plus(by_phase[2])), (Triple{7 * steps, 7 * steps, 10 * steps}));
}

}  // namespace
}  // namespace peerscope::shim::critical
