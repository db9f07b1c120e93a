#include <gtest/gtest.h>

#include <list>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "common/base/list.h"
#include "common/base/pool.h"
#include "common/base/text.h"
#include "common/ledger/arena.h"

namespace peerscope {
namespace {

class Seeded : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(Containers, Seeded, testing::Values(1, 2, 3));

TEST_P(Seeded, HashMapAgreesWithStdMap) {
    std::mt19937 random(GetParam());
    HashMap<std::uint32_t, int> ours;
    std::map<std::uint32_t, int> reference;
    for (int step = 0; step < 20000; ++step) {
        const std::uint32_t key = random() % 300;
        if (random() % 2 == 0) {
            ours.set(key, step);
            reference[key] = step;
        } else {
            ours.erase(key);
            reference.erase(key);
        }
        const std::uint32_t probe = random() % 300;
        const int* found = ours.find(probe);
        ASSERT_EQ(found == nullptr ? -1 : *found,
                  reference.count(probe) == 0 ? -1 : reference[probe]);
    }
    std::map<std::uint32_t, int> listed;
    ours.for_each([&](std::uint32_t key, int value) { listed[key] = value; });
    EXPECT_EQ(listed, reference);
}

TEST_P(Seeded, ListAgreesWithStdList) {
    struct Element {
        Link<Element> link;
        bool is_listed;
    };
    std::mt19937 random(GetParam());
    std::vector<Element> elements(6);  // so few that the list is often empty
    List<Element, &Element::link> ours;
    std::list<Element*> reference;
    for (int step = 0; step < 2000; ++step) {
        Element& element = elements[random() % elements.size()];
        element.is_listed = !element.is_listed;
        element.is_listed ? ours.push_back(element) : ours.remove(element);
        element.is_listed ? reference.push_back(&element) : reference.remove(&element);
        const Element* each = ours.first();
        for (const Element* expected : reference) {
            ASSERT_EQ(each, expected);
            each = each->link.next;
        }
        ASSERT_EQ(each, nullptr);
    }
}

TEST_P(Seeded, PoolTakesMemoryOnlyForTheMostObjectsThatLiveAtOnce) {
    struct Object {
        int* destroyed;
        int value;
        ~Object() { ++*destroyed; }
    };
    // It never gives its memory back, which LeakSanitizer accepts only of a global.
    static Pool<Object> pool;
    static std::set<Object*> places;
    static std::size_t most_alive = 0;
    std::mt19937 random(GetParam());
    std::map<int, Object*> alive;
    int created = 0;
    int destroyed = 0;
    for (int step = 0; step < 2000 || !alive.empty(); ++step) {
        if (step < 2000 && (alive.empty() || random() % 2 == 0)) {
            places.insert(alive[step] = pool.create(&destroyed, step));
            most_alive = std::max(most_alive, alive.size());
            ++created;
        } else {
            const auto doomed = std::next(alive.begin(), random() % alive.size());
            ASSERT_EQ(doomed->second->value, doomed->first);
            pool.destroy(doomed->second);
            alive.erase(doomed);
        }
    }
    EXPECT_EQ(destroyed, created);
    EXPECT_EQ(places.size(), most_alive);
}

TEST_P(Seeded, GroupKeepsAnyOrderOfMembers) {
    std::mt19937 random(GetParam());
    std::vector<WorldRank> members;
    while (members.size() < 2000) {
        const bool other_job = random() % 5 == 0;
        const auto first = static_cast<WorldRank>(1000 + random() % 100000);
        const auto stride = static_cast<int>(random() % 9) - 4;
        const auto length = static_cast<int>(1 + random() % 6);
        for (int step = 0; step < length; ++step)
            members.push_back(other_job ? foreign : first + step * stride);
    }
    GroupBuilder builder;
    for (const WorldRank member : members) builder.add(member);
    const Group group = builder.finish();
    std::vector<WorldRank> visited;
    group.for_each([&](int position, WorldRank member) {
        EXPECT_EQ(group[position], members[position]);
        visited.push_back(member);
    });
    EXPECT_EQ(visited, members);
    EXPECT_EQ(group.size(), members.size());
}

TEST(Group, AWorldOfAnySizeIsOneRun) {
    GroupBuilder builder;
    for (WorldRank rank = 0; rank < 100000; ++rank) builder.add(rank);
    EXPECT_EQ(builder.finish().run_count(), 1U);
}

TEST(Group, TheIdDependsOnTheOrder) {
    GroupBuilder upwards;
    GroupBuilder downwards;
    for (const WorldRank rank : {0, 1, 2}) upwards.add(rank);
    for (const WorldRank rank : {2, 1, 0}) downwards.add(rank);
    EXPECT_NE(upwards.finish().id(), downwards.finish().id());
}

TEST(Text, EscapesWhatWouldBreakALine) {
    EXPECT_STREQ(Text().append_escaped("a\tb\nc\\d\r%s é").c_str(), R"(a\tb\nc\\d\r%s é)");
}

TEST(Counters, BucketsChangeAtPowersOfTwo) {
    EXPECT_EQ(bucket_of(0), 0U);
    for (unsigned power = 0; power < 63; ++power) {
        EXPECT_EQ(bucket_of(Bytes{1} << power), power + 1);
        EXPECT_EQ(bucket_of((Bytes{2} << power) - 1), power + 1);
    }
}

}  // namespace
}  // namespace peerscope
