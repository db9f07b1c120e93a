// The table of collectives: each has a line, and three forms.
#include "coll_monitoring/rules.h"
#include "coll_monitoring/wrapper.h"

namespace peerscope {
namespace {

using Table = mca_coll_base_comm_coll_t;

template <Cause First, typename TheRule, auto Blocking, auto Nonblocking, auto Init>
struct Collective {
    static void install(Hooks& hooks) {
        constexpr std::size_t first = First - first_collective_cause;
        install_form<Form::blocking, first, Blocking>(hooks);
        install_form<Form::nonblocking, first + 1, Nonblocking>(hooks);
        install_form<Form::persistent, first + 2, Init>(hooks);
    }

    template <Form TheForm, std::size_t Routine, auto Member>
    static void install_form(Hooks& hooks) {
        using Function = std::remove_reference_t<decltype(hooks.table.*Member)>;
        Wrapper<TheRule, TheForm, Routine, Member, Function>::install(hooks);
    }
};

#define COLLECTIVE(name, rule)                                                               \
    Collective<cause_of_collective(#name), rules::Rule<spec::pattern_of::name, rules::rule>, \
               &Table::coll_##name, &Table::coll_i##name, &Table::coll_##name##_init>()

constexpr std::tuple collectives{
    COLLECTIVE(bcast, Bcast),
    COLLECTIVE(scatter, Scatter),
    COLLECTIVE(scatterv, Scatterv),
    COLLECTIVE(gather, Gather),
    COLLECTIVE(gatherv, Gatherv),
    COLLECTIVE(reduce, Reduce),
    COLLECTIVE(allreduce, Allreduce),
    COLLECTIVE(allgather, Alltoall),
    COLLECTIVE(allgatherv, Allgatherv),
    COLLECTIVE(alltoall, Alltoall),
    COLLECTIVE(alltoallv, Alltoallv),
    COLLECTIVE(alltoallw, Alltoallw),
    COLLECTIVE(reduce_scatter, ReduceScatter),
    COLLECTIVE(reduce_scatter_block, ReduceScatterBlock),
    COLLECTIVE(scan, Allreduce),
    COLLECTIVE(exscan, Allreduce),
    COLLECTIVE(barrier, Barrier),
    COLLECTIVE(neighbor_allgather, NeighborAlltoall),
    COLLECTIVE(neighbor_allgatherv, NeighborAllgatherv),
    COLLECTIVE(neighbor_alltoall, NeighborAlltoall),
    COLLECTIVE(neighbor_alltoallv, NeighborAlltoallv),
    COLLECTIVE(neighbor_alltoallw, NeighborAlltoallw),
};
static_assert(std::tuple_size_v<decltype(collectives)> == collective_names.size());

}  // namespace

void wrap_collectives(Hooks& hooks) {
    std::apply([&](const auto&... line) { (line.install(hooks), ...); }, collectives);
}

void name_collectives() {
    std::size_t routine = 0;
    const auto define = [&](const Text& name) {
        ledger().define_cause(cause_of_routine(routine++), name.c_str());
    };
    for (const std::string_view literal : collective_names) {
        const char* name = literal.data();
        const int capital = name[0] - 'a' + 'A';
        define(Text().format("MPI_%c%s", capital, name + 1));
        define(Text().format("MPI_I%s", name));
        define(Text().format("MPI_%c%s_init", capital, name + 1));
    }
}

}  // namespace peerscope
