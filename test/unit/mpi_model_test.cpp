#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "test/unit/fake_mpi.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/mpi/request_table.h"
#include "tools/profiler/mpi/volume.h"

namespace peerscope::shim {
namespace {

// The requests.

void compare_with_multimap(unsigned handles) {
    std::mt19937 random(handles);
    RequestTable table;
    std::multimap<Word, Request> reference;  // equal keys stay in the order of their adding
    std::uint64_t opened = 0;
    std::size_t most = 0;
    const auto some_key = [&] { return Word{0x7f0000000000} + 256 * (random() % handles); };
    for (int step = 0; step < 8000; ++step) {
        const Word key = some_key();
        if (random() % 4 < (step < 4000 ? 3U : 1U)) {
            Request& request = reference.emplace(key, Request{})->second;
            request.key = key;
            ASSERT_TRUE(table.has_room());
            table.add(request);
            ASSERT_EQ(request.number, ++opened);
        } else if (auto doomed = reference.lower_bound(key); doomed != reference.end()) {
            std::advance(doomed, random() % reference.count(doomed->first));
            table.remove(doomed->second);
            reference.erase(doomed);
        }
        most = std::max(most, reference.size());
        if (opened == 0) continue;

        const Word probe = some_key();
        const std::uint64_t among = step % 2 == 0 ? opened : random() % (opened + 1);
        const Request* newest = nullptr;
        for (auto [each, end] = reference.equal_range(probe); each != end; ++each) {
            if (each->second.number <= among) newest = &each->second;
        }
        ASSERT_EQ(table.find(probe, among), newest);
    }
    EXPECT_EQ(table.opened(), opened);
    EXPECT_GT(most, 1024U) << "it has to grow more than once";
}

TEST(RequestTable, AgreesWithAMultimapAsItGrows) { compare_with_multimap(5000); }
TEST(RequestTable, AgreesWithAMultimapWhenHandlesAreUsedAgain) { compare_with_multimap(60); }

// The clocks.

TEST(Ping, FindsTheOffsetWithinHalfTheRoundTrip) {
    for (const Nanoseconds truth : {-4'000'000'000'000, -5000L, 5000L, 4'000'000'000'000}) {
        for (Nanoseconds out = 0; out <= 1000; out += 100) {
            const Ping ping{7000, 7000 + out + truth, 8000};
            EXPECT_EQ(ping.offset() - truth, out - 500);
        }
    }
}

// This costs up to the other half of the round trip.
TEST(Ping, TakesClocksThatMayBeTheSameToBeSo) {
    for (const Nanoseconds answered : {7000, 7001, 7999, 8000})
        EXPECT_EQ((Ping{7000, answered, 8000}.offset()), 0);
    EXPECT_EQ((Ping{7000, 6999, 8000}.offset()), -501);
    EXPECT_EQ((Ping{7000, 8001, 8000}.offset()), 501);
}

std::vector<int> list_of(const Vector<WorldRank>& ranks) { return {ranks.begin(), ranks.end()}; }

// Plays a round in which a rank pings its partner and then answers its askers in turn.
void check_round(const Vector<std::uint64_t>& clocks) {
    std::map<std::uint64_t, std::vector<int>> readers;
    const auto ranks = static_cast<int>(clocks.size());
    for (int rank = 0; rank < ranks; ++rank) readers[clocks[rank]].push_back(rank);

    std::map<int, std::pair<int, int>> asked{{0, {-1, 0}}};  // whom, and in which slot from 1
    int slots = 0;
    for (int rank = 0; rank < ranks; ++rank) {
        const ClockPartners found = find_partners(clocks, rank);
        const std::vector<int>& same = readers[clocks[rank]];
        ASSERT_EQ(list_of(found.same_clock), same);
        ASSERT_EQ(found.shares_partners_clock, rank != same[0]);
        if (rank != same[0]) {
            ASSERT_TRUE(found.partner == same[0] && found.askers.empty() && asked.count(rank) == 0);
            continue;
        }
        ASSERT_EQ(asked.count(rank), 1U) << "no lower rank answers " << rank;
        ASSERT_EQ(found.partner, asked[rank].first);
        int slot = asked[rank].second;
        for (const WorldRank asker : found.askers)
            ASSERT_TRUE(asked.emplace(asker, std::pair(rank, ++slot)).second);
        slots = std::max(slots, slot);
    }
    EXPECT_EQ(asked.size(), readers.size());
    EXPECT_LT(std::size_t{1} << slots, 2 * readers.size()) << "more slots than ceil(log2 n)";
}

TEST(ClockPartners, TieAllClocksToRankZerosInLogarithmicSlots) {
    std::mt19937 random(1);
    for (unsigned ranks = 1; ranks <= 66; ++ranks) {
        SCOPED_TRACE(ranks);
        Vector<std::uint64_t> distinct;
        Vector<std::uint64_t> shared;
        for (unsigned rank = 0; rank < ranks; ++rank) {
            distinct.push_back(1000 - rank);
            shared.push_back(random() % (1 + ranks / 3));
        }
        check_round(distinct);
        check_round(shared);
    }
}

// The volumes.

struct Argument {
    template <typename T>
    Argument(Role its_role, T value) : role(its_role), word(to_word(value)) {}
    Role role;
    Word word;
};

// A call from C. An argument that is not named is no address, and a huge count.
class Given {
public:
    Given(Routine routine, std::initializer_list<Argument> named) : info_(info_of(routine)) {
        words_.fill(0x3bad'0000'3bad'0001);
        for (const Argument& each : named) words_.at(info_.position_of(each.role)) = each.word;
    }

    Arguments arguments() { return Arguments(words_.data(), {&info_, false}); }

private:
    const RoutineInfo& info_;
    std::array<Word, 16> words_;
};

constexpr MPI_Count two = 2;
constexpr MPI_Count eight = 8;

// This is rank 1 of 3. The intercommunicator has 4 ranks on its other side.
class Volumes : public testing::Test {
protected:
    using Triple = std::array<Bytes, 3>;  // charged, in the send buffer, in the receive buffer

    Volumes() {
        fake::start_job(7);
        intra_.members = intra_.peers = inter_.members =
            Members::of(fake::handle_of(comm_.members));
        inter_.peers = Members::of(fake::handle_of(comm_.remote));
        intra_.rank = inter_.rank = 1;
    }
    ~Volumes() override {
        release(inter_.members);
        release(inter_.peers);
    }

    Bytes charged(Routine routine, std::initializer_list<Argument> named) {
        return volume_of(Given(routine, named).arguments(), &intra_);
    }

    static Triple bytes(Communicator& on, Routine routine, std::initializer_list<Argument> named) {
        Given given(routine, named);
        const Bytes volume = volume_of(given.arguments(), &on);
        const BufferBytes buffers = buffers_of(given.arguments(), on, volume);
        return {volume, buffers.sent, buffers.received};
    }

    fake::Comm comm_{{0, 1, 2}, {3, 4, 5, 6}, 2};
    Communicator intra_{};
    Communicator inter_{};

    const std::array<int, 4> counts_{1, 20, 300, 4000};
    const Argument send_5{Role::send_count, 5};
    const Argument send_counts{Role::send_counts, counts_.data()};
    const Argument send_doubles{Role::send_type, fake::type_of_size(eight)};
    const Argument send_in_place{Role::send_buffer, MPI_IN_PLACE};
    const Argument receive_20{Role::receive_count, 20};
    const Argument receive_counts{Role::receive_counts, counts_.data()};
    const Argument receive_shorts{Role::receive_type, fake::type_of_size(two)};
    const Argument at_root{Role::root, 1};
    const Argument not_at_root{Role::root, 0};
};

TEST_F(Volumes, PointToPointIsCountTimesSizeOrWhatHasArrived) {
    const Argument to{Role::destination, 2};
    EXPECT_EQ(charged(Routine::Send, {send_5, send_doubles, to}), 40U);
    EXPECT_EQ(charged(Routine::Send, {{Role::send_count, 1 << 30}, send_doubles, to}), 1ULL << 33U);
    EXPECT_EQ(charged(Routine::Send, {{Role::send_count, 0}, to}), 0U);
    EXPECT_EQ(charged(Routine::Send, {{Role::destination, MPI_PROC_NULL}}), 0U);
    EXPECT_EQ(charged(Routine::Sendrecv, {send_5, send_doubles, to}), 40U);
    EXPECT_EQ(charged(Routine::Irecv, {receive_20, receive_shorts, {Role::source, MPI_ANY_SOURCE}}),
              40U);
    const Status status{0, 0, 0, 0, 6};
    EXPECT_EQ(charged(Routine::Recv, {{Role::statuses, &status}}), 6U);
    EXPECT_EQ(charged(Routine::Fetch_and_op, {receive_shorts, {Role::target, 0}}), 2U);
}

TEST_F(Volumes, BroadcastsReductionsAndScansAreTheBufferAtEveryRank) {
    EXPECT_EQ(bytes(intra_, Routine::Bcast, {send_5, send_doubles, at_root}), (Triple{40, 40, 0}));
    EXPECT_EQ(bytes(intra_, Routine::Bcast, {send_5, send_doubles, not_at_root}),
              (Triple{40, 0, 40}));
    EXPECT_EQ(bytes(intra_, Routine::Reduce, {send_5, send_doubles, at_root}),
              (Triple{40, 40, 40}));
    EXPECT_EQ(bytes(intra_, Routine::Reduce, {send_5, send_doubles, not_at_root}),
              (Triple{40, 40, 0}));
    EXPECT_EQ(bytes(intra_, Routine::Allreduce, {send_in_place, send_5, send_doubles}),
              (Triple{40, 40, 40}));
    EXPECT_EQ(bytes(intra_, Routine::Exscan, {send_5, send_doubles}), (Triple{40, 40, 40}));
    intra_.rank = 0;
    EXPECT_EQ(bytes(intra_, Routine::Exscan, {send_5, send_doubles}), (Triple{40, 40, 0}));
}

TEST_F(Volumes, GathersAndScattersAreTheOwnBlockEvenInPlace) {
    EXPECT_EQ(bytes(intra_, Routine::Gather, {send_5, send_doubles, not_at_root}),
              (Triple{40, 40, 0}));
    EXPECT_EQ(
        bytes(intra_, Routine::Gather, {send_5, send_doubles, receive_20, receive_shorts, at_root}),
        (Triple{40, 40, 120}));
    EXPECT_EQ(
        bytes(intra_, Routine::Gatherv, {send_in_place, receive_counts, receive_shorts, at_root}),
        (Triple{40, 40, 642}));
    EXPECT_EQ(bytes(intra_, Routine::Allgatherv, {send_in_place, receive_counts, receive_shorts}),
              (Triple{40, 40, 642}));
    EXPECT_EQ(bytes(intra_, Routine::Scatterv, {receive_20, receive_shorts, not_at_root}),
              (Triple{40, 0, 40}));
    EXPECT_EQ(bytes(intra_, Routine::Scatterv,
                    {send_counts, send_doubles, {Role::receive_buffer, MPI_IN_PLACE}, at_root}),
              (Triple{160, 2568, 160}));
}

TEST_F(Volumes, AllToAllsAndReduceScattersAreTheSumOfAllBlocks) {
    EXPECT_EQ(bytes(intra_, Routine::Alltoall, {send_5, send_doubles, receive_20, receive_shorts}),
              (Triple{120, 120, 120}));
    EXPECT_EQ(charged(Routine::Alltoallv, {send_counts, send_doubles}), 2568U);
    EXPECT_EQ(charged(Routine::Alltoallv, {send_in_place, receive_counts, receive_shorts}), 642U);
    EXPECT_EQ(bytes(intra_, Routine::Reduce_scatter, {receive_counts, receive_shorts}),
              (Triple{642, 642, 40}));

    const std::array<int, 3> counts{3, 0, 5};
    const std::array<MPI_Datatype, 3> types{fake::type_of_size(two), from_word<MPI_Datatype>(1),
                                            fake::type_of_size(eight)};
    EXPECT_EQ(charged(Routine::Alltoallw,
                      {{Role::send_counts, counts.data()}, {Role::send_types, types.data()}}),
              3U * 2 + 5 * 8);
}

TEST_F(Volumes, NeighboursGetABlockForEachOutgoingEdge) {
    const Argument on{Role::comm, fake::handle_of(comm_)};
    EXPECT_EQ(charged(Routine::Neighbor_allgather, {send_5, send_doubles, on}), 40U);
    EXPECT_EQ(charged(Routine::Neighbor_alltoall, {send_5, send_doubles, on}), 80U);
    EXPECT_EQ(charged(Routine::Neighbor_alltoallv, {send_counts, send_doubles, on}), 168U);
}

TEST_F(Volumes, BetweenTwoGroupsBlocksAreForTheOtherSideAndTheRootHasNone) {
    const Argument root{Role::root, MPI_ROOT};
    EXPECT_EQ(bytes(inter_, Routine::Alltoall, {send_5, send_doubles, receive_20, receive_shorts}),
              (Triple{160, 160, 160}));
    EXPECT_EQ(bytes(inter_, Routine::Gather, {receive_20, receive_shorts, root}),
              (Triple{0, 0, 160}));
    EXPECT_EQ(bytes(inter_, Routine::Scatter, {send_5, send_doubles, root}), (Triple{0, 160, 0}));
    EXPECT_EQ(bytes(inter_, Routine::Bcast, {{Role::root, MPI_PROC_NULL}}), (Triple{0, 0, 0}));
    // A reduce-scatter is the exception: it is divided among the caller's own group.
    EXPECT_EQ(bytes(inter_, Routine::Reduce_scatter_block, {receive_20, receive_shorts}),
              (Triple{120, 120, 40}));
}

// The communicators.

constexpr int world_size = 6;
using Ids = std::array<std::uint64_t, 256>;  // 0 where a rank has none

// The model is global to a process, so each rank runs in one of its own.
std::vector<Ids> on_each_rank(const std::function<void(int rank, Ids& ids)>& run) {
    constexpr std::size_t size = world_size * sizeof(Ids);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) std::abort();
    auto* shared = static_cast<Ids*>(memory);
    std::fflush(nullptr);
    for (int rank = 0; rank < world_size; ++rank) {
        const pid_t child = fork();
        if (child == 0) {
            fake::start_job(world_size);
            fake::act_as(rank);
            follow_communicators();
            run(rank, shared[rank]);
            std::fflush(nullptr);
            _exit(testing::Test::HasFailure() ? 1 : 0);
        }
        int status = -1;
        EXPECT_TRUE(child > 0 && waitpid(child, &status, 0) == child && status == 0) << rank;
    }
    std::vector<Ids> all(shared, shared + world_size);
    munmap(memory, size);
    return all;
}

Communicator* known(const void* handle) {
    static Thread thread{};
    return find_communicator(thread, handle, false);
}

Communicator* make(Routine routine, Communicator* parent, MPI_Comm result) {
    const Role role = info_of(routine).has(Role::new_window) ? Role::new_window : Role::new_comm;
    return add_made(Given(routine, {{role, &result}}).arguments(), parent);
}

bool has(const fake::Group& group, int rank) {
    return std::find(group.begin(), group.end(), rank) != group.end();
}

// A random family of communicators and windows, as the whole job sees it.
struct Lineage {
    struct Step {
        Routine routine;
        std::size_t parent;
        std::vector<std::size_t> results;
    };

    std::vector<fake::Comm> comms{{{0, 1, 2, 3, 4, 5}, {}}};
    std::vector<Step> steps;

    explicit Lineage(unsigned seed) {
        constexpr std::array routines{
            Routine::Comm_dup,   Routine::Comm_idup,         Routine::Win_create,
            Routine::Comm_split, Routine::Comm_create_group, Routine::Intercomm_create,
        };
        std::mt19937 random(seed);
        std::vector<std::size_t> parents{0};
        while (comms.size() + 2 <= Ids().size()) {
            // Early ones are preferred, for they are large.
            const std::size_t parent = parents[random() % (1 + random() % parents.size())];
            const fake::Comm old = comms[parent];
            Step step{routines[random() % routines.size()], parent, {}};
            std::array<fake::Group, 3> parts;  // the last is left out
            for (const int rank : old.members) parts[random() % 5 / 2].push_back(rank);
            if (random() % 2 == 0) std::reverse(parts[0].begin(), parts[0].end());
            const auto add = [&](const fake::Group& members, const fake::Group& remote = {}) {
                if (members.empty()) return;
                if (step.routine != Routine::Win_create) parents.push_back(comms.size());
                step.results.push_back(comms.size());
                comms.push_back({members, remote});
            };
            if (!old.remote.empty() && random() % 2 == 0) {
                step.routine = Routine::Intercomm_merge;
                fake::Group both = old.members;
                both.insert(both.end(), old.remote.begin(), old.remote.end());
                add(both);
            } else if (!old.remote.empty()) {
                step.routine = Routine::Comm_dup;
                add(old.members, old.remote);
            } else if (step.routine == Routine::Comm_split) {
                add(parts[0]);
                add(parts[1]);
            } else if (step.routine == Routine::Comm_create_group) {
                add(parts[0]);
            } else if (step.routine == Routine::Intercomm_create) {
                if (!parts[1].empty()) add(parts[0], parts[1]);
            } else {
                add(old.members);
            }
            steps.push_back(step);
        }
    }

    [[nodiscard]] bool includes(std::size_t comm, int rank) const {
        return has(comms[comm].members, rank) || has(comms[comm].remote, rank);
    }

    void play(int rank, Ids& ids) const {
        std::deque<fake::Comm> handles(rank);  // so that the ranks' handles differ
        std::map<std::size_t, Communicator*> own{{0, known(MPI_COMM_WORLD)}};
        for (const Step& step : steps) {
            const auto result =
                std::find_if(step.results.begin(), step.results.end(),
                             [&](std::size_t comm) { return includes(comm, rank); });
            if (result != step.results.end()) {
                fake::Comm& comm = handles.emplace_back(comms[*result]);
                if (has(comm.remote, rank)) std::swap(comm.members, comm.remote);
                own[*result] = make(step.routine, own.at(step.parent), fake::handle_of(comm));
            } else if (step.routine == Routine::Comm_split && includes(step.parent, rank)) {
                EXPECT_EQ(make(step.routine, own.at(step.parent), MPI_COMM_NULL), nullptr);
            }
        }
        for (const auto& [index, made] : own) ids[index] = made->is_agreed ? made->id : 0;
    }
};

TEST(Communicators, AllMembersWorkOutOneIdThatNoOtherHas) {
    for (unsigned seed = 0; seed < 3; ++seed) {
        SCOPED_TRACE(seed);
        const Lineage lineage(seed);
        const auto ids = on_each_rank([&](int rank, Ids& own) { lineage.play(rank, own); });
        std::map<std::uint64_t, std::size_t> owners;
        for (std::size_t comm = 0; comm < lineage.comms.size(); ++comm) {
            const std::uint64_t id = ids[lineage.comms[comm].members[0]][comm];
            ASSERT_TRUE(id != 0 && owners.emplace(id, comm).second) << comm;
            for (int rank = 0; rank < world_size; ++rank)
                ASSERT_EQ(ids[rank][comm], lineage.includes(comm, rank) ? id : 0) << comm;
        }
    }
}

TEST(Communicators, SetsOfMembersAreCountedUpToALimitAndKnownOnesBeyondIt) {
    on_each_rank([](int rank, Ids& /*ids*/) {
        if (rank != 0) return;
        constexpr int others = 17;
        fake::start_job(1 + others);
        const auto id_of_new = [](std::size_t set) {
            fake::Comm comm{{0}, {}};
            for (int other = 0; other < others; ++other) {
                if ((set >> other) % 2 == 1) comm.members.push_back(1 + other);
            }
            const auto id = make(Routine::Comm_create_group, nullptr, fake::handle_of(comm))->id;
            fake::free_comm(comm);
            return id;
        };
        for (std::size_t set = 1; set <= most_counted_sets; ++set) {
            ASSERT_FALSE(ran_out_of_counts);
            id_of_new(set);
        }
        EXPECT_TRUE(ran_out_of_counts);  // MPI_COMM_SELF took one, and the world is among these
        EXPECT_NE(id_of_new(1), id_of_new(1));
        EXPECT_EQ(id_of_new(most_counted_sets), id_of_new(most_counted_sets));
    });
}

TEST(Communicators, AHandleThatIsUsedAgainMeansTheNewOne) {
    on_each_rank([](int rank, Ids& /*ids*/) {
        fake::Comm comm{{5, 4, 3, 2, 1, 0}, {}};
        MPI_Comm handle = fake::handle_of(comm);
        Communicator* world = known(MPI_COMM_WORLD);
        const std::uint64_t first = make(Routine::Comm_split, world, handle)->id;
        EXPECT_EQ(known(handle)->world_rank(1), 4);
        fake::free_comm(comm);
        EXPECT_EQ(known(handle), nullptr);

        comm.members = {5, 0, 1, 2, 3, 4};
        make(Routine::Comm_split, world, handle);
        EXPECT_NE(known(handle)->id, first);
        EXPECT_EQ(known(handle)->world_rank(1), 0);
        EXPECT_EQ(known(handle)->rank, (rank + 1) % world_size);
    });
}

TEST(Communicators, OneThatWasNotSeenMadeIsNotAgreedNorAreItsChildren) {
    on_each_rank([](int /*rank*/, Ids& /*ids*/) {
        fake::Comm unseen{{5, 4, 3, 2, 1, 0}, {}};
        fake::Comm copy = unseen;
        Communicator* parent = add_unseen(fake::handle_of(unseen), false);
        EXPECT_FALSE(parent->is_agreed);
        EXPECT_FALSE(make(Routine::Comm_dup, parent, fake::handle_of(copy))->is_agreed);
    });
}

TEST(Communicators, AProcessOfAnotherJobHasNoWorldRank) {
    on_each_rank([](int rank, Ids& /*ids*/) {
        fake::Comm inter{{rank}, {world_size + 1}};
        const Communicator* made = make(Routine::Comm_connect, nullptr, fake::handle_of(inter));
        EXPECT_TRUE(made->reaches_other_job);
        EXPECT_EQ(made->world_rank(0), no_rank);
        EXPECT_FALSE(known(MPI_COMM_WORLD)->reaches_other_job);
    });
}

}  // namespace
}  // namespace peerscope::shim
