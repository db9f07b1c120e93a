#include "test/unit/fake_mpi.h"

#include <deque>
#include <numeric>
#include <set>

#include "common/base/hash.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace fake {
namespace {

struct Message {
    int source;
    std::vector<char> bytes;
};

struct Rank {
    std::deque<Message> invitations;  // sent by MPI_Send
    std::deque<Message> in_flight;    // sent by MPI_Isend
    void* buffer;                     // of its persistent receive
    bool is_receiving;
};

struct State {
    std::vector<Rank> ranks;
    std::set<MPI_Comm> with_attribute;
    unsigned mean_polls = 0;
    std::uint64_t polls = 0;
    int sent = 0;
    int gaps = 0;
} state;

Comm world;
Comm self;
Comm null;
ClockPartners partners;
MPI_Comm_delete_attr_function* on_free = nullptr;

Comm& comm_of(MPI_Comm comm) { return *reinterpret_cast<Comm*>(comm); }
Group& group_of(MPI_Group group) { return *reinterpret_cast<Group*>(group); }
Rank& own() { return state.ranks[job().rank]; }

int position_in(const Group& group, int rank) {
    const auto found = std::find(group.begin(), group.end(), rank);
    return found == group.end() ? MPI_UNDEFINED : static_cast<int>(found - group.begin());
}

int answer(int* result, std::size_t value) {
    *result = static_cast<int>(value);
    return MPI_SUCCESS;
}

int deliver(std::deque<Message>& queue, const void* buffer, int size) {
    const auto* bytes = static_cast<const char*>(buffer);
    queue.push_back({job().rank, {bytes, bytes + size}});
    return MPI_SUCCESS;
}

// The assignment checks the signature against mpi.h.
#define PEERSCOPE_FAKE(name, ...)                                                  \
    {                                                                              \
        const decltype(&MPI_##name) function = __VA_ARGS__;                        \
        library.pmpi[index_of(Routine::name)] = reinterpret_cast<void*>(function); \
    }

constexpr auto succeed = [](auto... /*arguments*/) -> int { return MPI_SUCCESS; };

void fake_groups() {
    PEERSCOPE_FAKE(Comm_rank, [](MPI_Comm comm, int* rank) {
        return answer(rank, position_in(comm_of(comm).members, job().rank));
    })
    PEERSCOPE_FAKE(Comm_test_inter, [](MPI_Comm comm, int* flag) {
        return answer(flag, comm_of(comm).remote.empty() ? 0 : 1);
    })
    PEERSCOPE_FAKE(Comm_group, [](MPI_Comm comm, MPI_Group* group) {
        *group = handle_of(comm_of(comm).members);
        return succeed();
    })
    PEERSCOPE_FAKE(Comm_remote_group, [](MPI_Comm comm, MPI_Group* group) {
        *group = handle_of(comm_of(comm).remote);
        return succeed();
    })
    PEERSCOPE_FAKE(Comm_set_attr, [](MPI_Comm comm, int, void*) {
        state.with_attribute.insert(comm);
        return succeed();
    })
    PEERSCOPE_FAKE(Group_size,
                   [](MPI_Group group, int* size) { return answer(size, group_of(group).size()); })
    PEERSCOPE_FAKE(Group_translate_ranks,
                   [](MPI_Group from, int count, const int* ranks, MPI_Group to, int* result) {
                       for (int at = 0; at < count; ++at)
                           result[at] = position_in(group_of(to), group_of(from)[ranks[at]]);
                       return succeed();
                   })
    PEERSCOPE_FAKE(Group_free, succeed)
    PEERSCOPE_FAKE(Topo_test, [](MPI_Comm, int* kind) { return answer(kind, MPI_DIST_GRAPH); })
    PEERSCOPE_FAKE(Dist_graph_neighbors_count, [](MPI_Comm comm, int* in, int* out, int*) {
        *in = 0;
        return answer(out, comm_of(comm).out_degree);
    })
    PEERSCOPE_FAKE(Dist_graph_neighbors, succeed)
    PEERSCOPE_FAKE(Type_size_x, [](MPI_Datatype type, MPI_Count* size) {
        *size = *reinterpret_cast<MPI_Count*>(type);
        return succeed();
    })
}

// What the channel uses. Its counts are of bytes.
void fake_messages() {
    // Ranks open their channels one after the other, in rising order. So the first cannot wait to
    // hear that the others have its memory, and is told so in advance.
    PEERSCOPE_FAKE(Send, [](const void* buffer, int size, MPI_Datatype, int to, int, MPI_Comm) {
        return deliver(state.ranks[to].invitations, buffer, size);
    })
    PEERSCOPE_FAKE(Recv, [](void* buffer, int size, MPI_Datatype, int, int, MPI_Comm, MPI_Status*) {
        if (own().invitations.empty()) return answer(static_cast<int*>(buffer), 1);
        std::memcpy(buffer, own().invitations.front().bytes.data(), size);
        own().invitations.pop_front();
        return succeed();
    })
    // It leaves the request as it is, which the channel takes to be complete.
    PEERSCOPE_FAKE(
        Isend, [](const void* buffer, int size, MPI_Datatype, int to, int, MPI_Comm, MPI_Request*) {
            ++state.sent;
            return deliver(state.ranks[to].in_flight, buffer, size);
        })
    PEERSCOPE_FAKE(Recv_init,
                   [](void* buffer, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*) {
                       own().buffer = buffer;
                       return succeed();
                   })
    PEERSCOPE_FAKE(Start, [](MPI_Request*) {
        own().is_receiving = true;
        return succeed();
    })
    PEERSCOPE_FAKE(Request_get_status, [](MPI_Request, int* flag, MPI_Status*) {
        const bool is_due = hash_word(++state.polls) % (state.mean_polls + 1) == 0;
        return answer(flag, own().is_receiving && !own().in_flight.empty() && is_due ? 1 : 0);
    })
    // The channel must never wait for a message that has not come.
    PEERSCOPE_FAKE(Wait, [](MPI_Request*, MPI_Status* status) {
        const Message& message = own().in_flight.at(0);
        std::memcpy(own().buffer, message.bytes.data(), message.bytes.size());
        status->MPI_SOURCE = message.source;
        own().in_flight.pop_front();
        own().is_receiving = false;
        return succeed();
    })
}

}  // namespace

void start_job(int ranks) {
    state = {};
    state.ranks.resize(ranks);
    the_job.ranks = ranks;
    world.members.resize(ranks);
    std::iota(world.members.begin(), world.members.end(), 0);
    library.ompi_mpi_comm_world = &world;
    library.ompi_mpi_comm_self = &self;
    library.ompi_mpi_comm_null = &null;
    fake_groups();
    fake_messages();
    act_as(0);
}

void act_as(int rank) {
    the_job.rank = rank;
    self.members = {rank};
}

void share_clock_among(const Group& ranks) {
    partners.same_clock.clear();
    partners.same_clock.append(ranks.data(), ranks.size());
}

void delay_messages(unsigned mean_polls) { state.mean_polls = mean_polls; }

void free_comm(Comm& comm) {
    if (state.with_attribute.erase(handle_of(comm)) != 0)
        on_free(handle_of(comm), 0, nullptr, nullptr);
}

int messages_sent() { return state.sent; }
int gaps_noted() { return state.gaps; }

}  // namespace fake

Library library;

MPI_Comm own_communicator() { return MPI_COMM_WORLD; }
bool holds_on_any_rank(bool condition) { return condition; }
const ClockPartners& clock_partners() { return fake::partners; }
void forget_sizes() {}
void critical::note(Gap /*gap*/) { ++fake::state.gaps; }

void call_in_each_poll(int (* /*callback*/)()) {}

int new_attribute_key(MPI_Comm_delete_attr_function* deleted) {
    fake::on_free = deleted;
    return 0;
}

}  // namespace peerscope::shim
