#include "tools/profiler/mpi/communicators.h"

#include <optional>

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "tools/profiler/mpi/model_lock.h"
#include "tools/profiler/mpi/own_traffic.h"

namespace peerscope::shim {
namespace {

Immortal<HashMap<const void*, Communicator*>> by_handle;
Immortal<HashMap<std::uint64_t, std::uint64_t>> made_by_members;

// An attribute tells of a communicator's end however it is freed, so no size is ever stale.
std::optional<int> attribute_key;

// The application's own callbacks inside MPI_Comm_free may come after ours, and still use it.
struct {
    const void* handle;
    Communicator* communicator;
} last_freed;

void forget(Communicator& communicator) {
    const void* handle = communicator.handle.exchange(&communicator);
    if (handle == &communicator) return;
    by_handle->erase(handle);
    release(last_freed.communicator);
    last_freed = {handle, &communicator};
}

int on_free(MPI_Comm comm, int /*key*/, void* /*value*/, void* /*state*/) {
    if (!attribute_key) return MPI_SUCCESS;
    forget_sizes();
    const ModelLock lock;
    if (Communicator** known = by_handle->find(comm)) forget(**known);
    return MPI_SUCCESS;
}

void watch_for_free(Communicator& communicator, MPI_Comm comm) {
    if (std::exchange(communicator.has_attribute, true)) return;
    if (comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) return;
    if (!attribute_key) attribute_key = new_attribute_key(on_free);
    PMPI_Comm_set_attr(comm, *attribute_key, nullptr);
}

// It takes over one hold on each group, even if they are the same.
Communicator* add(const void* handle, int rank, Members* members, Members* peers) {
    Communicator* added = nullptr;
    if (members != nullptr && peers != nullptr) {
        added = create<Communicator>(handle, std::uint64_t{0}, false, false, rank, members, peers);
    }
    if (Communicator** stale = by_handle->find(handle)) forget(**stale);
    if (added != nullptr && by_handle->set(handle, added)) return added;
    release(members);
    release(peers);
    destroy(added);
    return nullptr;
}

Communicator* add(MPI_Comm comm) {
    int rank = 0;
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_group(comm, &group);
    Members* members = Members::of(group);
    if (members == nullptr) return nullptr;
    if (is_inter == 0) return add(comm, rank, members, hold(members));
    PMPI_Comm_remote_group(comm, &group);
    return add(comm, rank, members, Members::of(group));
}

// The two sides of an intercommunicator get the same.
std::uint64_t hash_of_sides(std::uint64_t one, std::uint64_t other, std::uint64_t seed) {
    return hash_word(std::max(one, other), hash_word(std::min(one, other), seed));
}

// All members must count alike, so no count can ever be dropped. To bound them, the orders of one
// set of members share a few: more than one, as threads may make two orders at the same time.
// Past the limit each new set is taken to be made for the first time, which a member that still has
// room will also think, the first time. 0 if memory ran out.
std::uint64_t count_made(const Communicator& made, std::uint64_t order) {
    constexpr std::uint64_t counts_for_a_set = 16;
    const std::uint64_t key =
        hash_of_sides(made.members->id_of_set(), made.peers->id_of_set(), order % counts_for_a_set);
    if (made_by_members->size() >= most_counted_sets && made_by_members->find(key) == nullptr) {
        ran_out_of_counts = true;
        return 1;
    }
    std::uint64_t* count = made_by_members->find_or_add(key);
    return count == nullptr ? 0 : ++*count;
}

Communicator* identify_by_members(Communicator* added, bool is_agreed) {
    if (added == nullptr || !follows_communicators) return added;
    added->reaches_other_job =
        added->members->reaches_other_job() || added->peers->reaches_other_job();
    const std::uint64_t members = hash_of_sides(added->members->id(), added->peers->id(), 0);
    const std::uint64_t number = is_agreed ? count_made(*added, members) : 0;
    added->is_agreed = number != 0;
    added->id = hash_word(number, members);
    return added;
}

bool makes_a_copy(const RoutineInfo& info) {
    return info.has(Role::new_window) || info.base == Routine::Comm_dup ||
           info.base == Routine::Comm_dup_with_info;
}

}  // namespace

void follow_communicators() {
    if (std::exchange(follows_communicators, true)) return;
    const ModelLock lock;
    for (MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) identify_by_members(add(comm), true);
}

void stop_communicators() {
    // Open MPI 5.0 does not end while a key exists.
    if (auto key = std::exchange(attribute_key, std::nullopt)) PMPI_Comm_free_keyval(&*key);
}

Communicator* look_up_communicator(Thread& thread, const void* handle, bool is_nested) {
    const ModelLock lock;
    Communicator** known = by_handle->find(handle);
    if (known == nullptr) {
        return is_nested && handle == last_freed.handle ? last_freed.communicator : nullptr;
    }
    Communicator* found = *known;
    // The outer call relies on the thread's hold.
    if (is_nested) return found;
    watch_for_free(*found, static_cast<MPI_Comm>(const_cast<void*>(handle)));
    release(std::exchange(recent_communicator(thread, handle), hold(found)));
    return found;
}

Communicator* add_unseen(MPI_Comm comm, bool is_nested) {
    const ModelLock lock;
    if (Communicator** known = by_handle->find(comm)) return *known;
    Communicator* added = identify_by_members(add(comm), false);
    if (added == nullptr) return nullptr;
    // A callback may be told that this very communicator is being freed.
    is_nested ? forget(*added) : watch_for_free(*added, comm);
    return added;
}

Communicator* add_unseen(MPI_Win window) {
    const ModelLock lock;
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Win_get_group(window, &group);
    Members* members = Members::of(group);
    Communicator* added = members == nullptr ? nullptr : add(window, 0, members, hold(members));
    if (added != nullptr) added->has_attribute = true;
    return identify_by_members(added, false);
}

bool has_common_parent(Routine constructor) {
    constexpr std::array others{
        Routine::Comm_create_group,   Routine::Comm_create_from_group,
        Routine::Intercomm_create,    Routine::Intercomm_create_from_groups,
        Routine::Comm_accept,         Routine::Comm_connect,
        Routine::Comm_join,           Routine::Comm_spawn,
        Routine::Comm_spawn_multiple,
    };
    return std::find(others.begin(), others.end(), constructor) == others.end();
}

Communicator* add_made(const Arguments& call, Communicator* parent) {
    const ModelLock lock;
    const bool is_child = parent != nullptr && has_common_parent(call.info().base);
    const std::uint64_t number = is_child ? ++parent->children : 0;
    MPI_Win window = call.handle<MPI_Win>(Role::new_window);
    MPI_Comm comm = call.handle<MPI_Comm>(Role::new_comm);
    const void* handle = window != nullptr ? static_cast<const void*>(window) : comm;
    const bool is_copy = makes_a_copy(call.info());
    if (handle == nullptr || comm == MPI_COMM_NULL || (is_copy && !is_child)) return nullptr;

    // The result of MPI_Comm_idup may not be touched yet.
    Communicator* made =
        is_copy ? add(handle, parent->rank, hold(parent->members), hold(parent->peers)) : add(comm);
    if (made == nullptr) return nullptr;
    made->has_attribute = window != nullptr;
    if (call.info().form == Form::blocking) watch_for_free(*made, comm);
    // Members of another job have no world rank that could tell the parts of a split apart.
    if (!is_child || (parent->reaches_other_job && !is_copy)) {
        return identify_by_members(made, !is_child || parent->is_agreed);
    }
    const auto first = [&](Members* side) { return is_copy ? 0 : side->world_rank(0); };
    made->id =
        hash_of_sides(first(made->members), first(made->peers), hash_word(number, parent->id));
    made->is_agreed = parent->is_agreed;
    made->reaches_other_job = parent->reaches_other_job;
    return made;
}

void forget_window(Communicator& window) {
    const ModelLock lock;
    forget(window);
}

void destroy_communicator(Communicator* communicator) {
    release(communicator->members);
    release(communicator->peers);
    destroy(communicator);
}

Neighbours neighbours_in(MPI_Comm comm, int rank) {
    int topology = MPI_UNDEFINED;
    int in = 0;
    int out = 0;
    int weighted = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &in);
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, rank, &in);
    out = in *= topology == MPI_CART ? 2 : 1;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);

    // One more than needed, because Open MPI rejects null arrays.
    const auto room = static_cast<std::size_t>(std::max(in, out)) + 1;
    Neighbours found;
    Vector<int> weights;
    if (!found.sources.resize(room) || !found.destinations.resize(room) || !weights.resize(room)) {
        return {};
    }
    int* sources = found.sources.data();
    if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors(comm, in, sources, weights.data(), out, found.destinations.data(),
                                  weights.data());
    } else {
        if (topology == MPI_GRAPH) PMPI_Graph_neighbors(comm, rank, in, sources);
        for (int at = 0; topology == MPI_CART && at < in; at += 2) {
            PMPI_Cart_shift(comm, at / 2, 1, sources + at, sources + at + 1);
        }
        std::copy_n(sources, in, found.destinations.data());
    }
    found.sources.resize(static_cast<std::size_t>(in));
    found.destinations.resize(static_cast<std::size_t>(out));
    return found;
}

}  // namespace peerscope::shim
