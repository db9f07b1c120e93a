#include "tools/profiler/mpi/members.h"

#include "common/base/hash.h"

namespace peerscope::shim {
namespace {

constexpr int translation_bias = 1 - no_rank;

// MPI_COMM_WORLD keeps it alive.
MPI_Group world_group() {
    static std::atomic<MPI_Group> known;
    if (known == nullptr) {
        MPI_Group group = MPI_GROUP_NULL;
        PMPI_Comm_group(MPI_COMM_WORLD, &group);
        known = group;
        PMPI_Group_free(&group);
    }
    return known;
}

WorldRank translate(MPI_Group group, int member) {
    int rank = MPI_UNDEFINED;
    PMPI_Group_translate_ranks(group, 1, &member, world_group(), &rank);
    return std::max(rank, no_rank);
}

}  // namespace

Members* Members::of(MPI_Group group) {
    auto* members = create<Members>();
    if (members == nullptr) return nullptr;
    members->group_ = group;
    PMPI_Group_size(group, &members->size_);
    if (group == world_group()) return members;
    members->translated_ =
        static_cast<std::atomic<int>*>(checked(std::calloc(members->size_ + 1, sizeof(int))));
    if (members->translated_ != nullptr) return members;
    release(members);
    return nullptr;
}

void release(Members* members) {
    if (members == nullptr || --members->holders_ > 0) return;
    PMPI_Group_free(&members->group_);
    std::free(members->translated_);
    destroy(members);
}

// One at a time, because Open MPI searches the whole world for each.
WorldRank Members::look_up(int member) {
    std::atomic<int>& known = translated_[member];
    if (known.load(std::memory_order_relaxed) == 0) {
        known.store(translate(group_, member) + translation_bias, std::memory_order_relaxed);
    }
    return known.load(std::memory_order_relaxed) - translation_bias;
}

Group Members::add_to(GroupBuilder& builder) {
    for (int member = 0; member < size_; ++member) builder.add(world_rank(member));
    return builder.finish();
}

GroupId Members::id() {
    GroupBuilder builder;
    if (id_ == no_group) id_ = add_to(builder).id();
    return id_;
}

std::uint64_t Members::id_of_set() {
    std::uint64_t sum = 0;
    for (int member = 0; member < size_; ++member) sum += hash_word(world_rank(member));
    return sum;
}

bool Members::reaches_other_job() {
    for (int member = 0; translated_ != nullptr && member < size_; ++member) {
        if (look_up(member) == no_rank) return true;
    }
    return false;
}

Vector<WorldRank> world_ranks_in(MPI_Group group) {
    int size = 0;
    if (group != nullptr && group != MPI_GROUP_NULL) PMPI_Group_size(group, &size);
    Vector<WorldRank> ranks;
    for (int member = 0; member < size; ++member) {
        const WorldRank rank = translate(group, member);
        if (rank != no_rank) ranks.push_back(rank);
    }
    return ranks;
}

}  // namespace peerscope::shim
