// An ordered list of world ranks, kept as arithmetic runs: a world of any size takes one.
#pragma once

#include "common/base/vector.h"
#include "common/ledger/counters.h"

namespace peerscope {

using GroupId = std::uint64_t;
constexpr GroupId no_group = 0;

// Stands in a group for a process of another job.
constexpr WorldRank foreign = -1;

// A group of more runs is stored by one of its members only.
constexpr std::size_t most_runs_for_everyone = 256;

// The peer that a counter names for a member of a group.
constexpr Peer peer_of(int position, WorldRank member) {
    return member == foreign ? other_job - position : member;
}

struct Run {
    GroupId group;
    WorldRank first;
    std::int32_t count;
    std::int32_t stride;
    std::int32_t position;  // of `first` in the group
};

// A view of one group's runs.
class Group {
public:
    Group() = default;
    Group(const Run* runs, std::size_t count) : runs_(runs), count_(count) {}

    [[nodiscard]] const Run* begin() const { return runs_; }
    [[nodiscard]] const Run* end() const { return runs_ + count_; }
    [[nodiscard]] std::size_t run_count() const { return count_; }
    [[nodiscard]] GroupId id() const { return count_ == 0 ? no_group : runs_->group; }
    [[nodiscard]] int size() const {
        return count_ == 0 ? 0 : end()[-1].position + end()[-1].count;
    }

    // The member at a position below size().
    [[nodiscard]] WorldRank operator[](int position) const;

    // Calls visit(position, world rank) for each member in order.
    template <typename Visit>
    void for_each(Visit visit) const {
        for (const Run& run : *this) {
            for (int step = 0; step < run.count; ++step) {
                visit(run.position + step, run.first + step * run.stride);
            }
        }
    }

private:
    const Run* runs_ = nullptr;
    std::size_t count_ = 0;
};

class GroupBuilder {
public:
    void add(WorldRank member);

    // Valid while the builder lives. Empty if memory ran out.
    Group finish();

private:
    Vector<Run> runs_;
    std::int32_t size_ = 0;
    bool whole_ = true;
};

}  // namespace peerscope
