#include "tools/profiler/listeners/critical_path/communicators.h"

#include <numeric>

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "tools/profiler/listeners/critical_path/gaps.h"

namespace peerscope::shim::critical {
namespace {

Immortal<HashMap<const void*, Communicator*>> by_handle;
Immortal<HashMap<std::uint64_t, std::uint64_t>> made_of_members;
MPI_Group world_group = nullptr;

Communicator* add(const void* handle, std::uint64_t context) {
    Communicator** slot = by_handle->find_or_add(handle);
    if (slot == nullptr) return nullptr;
    release(*slot);
    return *slot = create<Communicator>(context);
}

Communicator* find(const void* handle) {
    Communicator** slot = by_handle->find(handle);
    return slot == nullptr ? nullptr : *slot;
}

void describe(Communicator& communicator, MPI_Comm comm) {
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    communicator.is_inter = is_inter != 0;
    PMPI_Comm_rank(comm, &communicator.rank);
    PMPI_Comm_size(comm, &communicator.size);
    (is_inter != 0 ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &communicator.peer_group);
    PMPI_Group_size(communicator.peer_group, &communicator.peers);
}

// 0 if a member belongs to another job.
std::uint64_t hash_of_members(MPI_Comm comm, int (*get_group)(MPI_Comm, MPI_Group*)) {
    MPI_Group group = MPI_GROUP_NULL;
    get_group(comm, &group);
    const Vector<int> ranks = world_ranks_of(group);
    PMPI_Group_free(&group);
    if (std::find(ranks.begin(), ranks.end(), nobody) != ranks.end()) return 0;
    return hash_bytes(ranks.data(), ranks.size() * sizeof(int), ranks.size());
}

}  // namespace

// One at a time, because Open MPI searches the whole world for each.
int Communicator::world_rank(int peer) {
    if (peer < 0 || peer >= peers) return nobody;
    if (peer_group == world_group) return peer;
    if (world_ranks.empty() && !world_ranks.resize(static_cast<std::size_t>(peers))) return nobody;
    int& known = world_ranks[static_cast<std::size_t>(peer)];
    if (known == 0) {
        int translated = MPI_UNDEFINED;
        PMPI_Group_translate_ranks(peer_group, 1, &peer, world_group, &translated);
        known = std::max(translated, nobody) + 1;
    }
    return known - 1;
}

std::uint64_t Communicator::next_collective() { return hash_word(++collectives, context); }

void start_communicators() {
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    add(MPI_COMM_WORLD, hash_text("world"));
    add(MPI_COMM_SELF, hash_text("self"));
}

Communicator* find_communicator(MPI_Comm comm) {
    Communicator* found = find(comm);
    if (found == nullptr && comm != MPI_COMM_NULL) note(Gap::other_job);
    if (found != nullptr && found->peer_group == nullptr) describe(*found, comm);
    return found;
}

Communicator* find_window(MPI_Win window) { return find(window); }

void add_communicator(MPI_Comm comm, std::uint64_t context) {
    if (comm != MPI_COMM_NULL) add(comm, hash_text("communicator", context));
}

void add_window(MPI_Win window, MPI_Comm comm, std::uint64_t context) {
    if (Communicator* added = add(window, hash_text("window", context))) describe(*added, comm);
}

Communicator* add_by_members(MPI_Comm comm) {
    if (comm == MPI_COMM_NULL) return nullptr;
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    const std::uint64_t local = hash_of_members(comm, PMPI_Comm_group);
    const std::uint64_t remote =
        is_inter != 0 ? hash_of_members(comm, PMPI_Comm_remote_group) : local;
    if (local == 0 || remote == 0) return nullptr;
    const std::uint64_t members = hash_word(std::min(local, remote), std::max(local, remote));
    std::uint64_t* earlier = made_of_members->find_or_add(members);
    if (earlier == nullptr) return nullptr;
    add(comm, hash_word(++*earlier, members));
    return find_communicator(comm);
}

void forget(const void* handle, Communicator* freed) {
    if (freed == nullptr || find(handle) != freed) return;
    by_handle->erase(handle);
    release(freed);
}

Communicator* hold(Communicator* communicator) {
    if (communicator != nullptr) ++communicator->holders;
    return communicator;
}

void release(Communicator* communicator) {
    if (communicator == nullptr || --communicator->holders > 0) return;
    if (communicator->peer_group != nullptr) PMPI_Group_free(&communicator->peer_group);
    destroy(communicator);
}

Vector<int> world_ranks_of(MPI_Group group) {
    int size = 0;
    if (group != MPI_GROUP_NULL) PMPI_Group_size(group, &size);
    Vector<int> ranks;
    Vector<int> translated;
    const auto count = static_cast<std::size_t>(size);
    if (size == 0 || !ranks.resize(count) || !translated.resize(count)) return {};
    std::iota(ranks.begin(), ranks.end(), 0);
    PMPI_Group_translate_ranks(group, size, ranks.data(), world_group, translated.data());
    for (int& rank : translated) rank = std::max(rank, nobody);
    return translated;
}

}  // namespace peerscope::shim::critical
