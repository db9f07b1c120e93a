// The table of collectives: each has a line, and three forms.
#include "coll_monitoring/rules.h"
#include "coll_monitoring/wrapper.h"

namespace peerscope {
namespace {

using Table = mca_coll_base_comm_coll_t;

template <typename TheRule, auto Blocking, auto Nonblocking, auto Init>
struct Collective {
    const char* name;

    template <std::size_t Line>
    static void install(Hooks& hooks) {
        install_form<Form::blocking, 3 * Line, Blocking>(hooks);
        install_form<Form::nonblocking, 3 * Line + 1, Nonblocking>(hooks);
        install_form<Form::persistent, 3 * Line + 2, Init>(hooks);
    }

    template <Form TheForm, std::size_t Routine, auto Member>
    static void install_form(Hooks& hooks) {
        using Function = std::remove_reference_t<decltype(hooks.table.*Member)>;
        Wrapper<TheRule, TheForm, Routine, Member, Function>::install(hooks);
    }
};

#define COLLECTIVE(name, rule)                                                        \
    Collective<rules::Rule<spec::pattern_of::name, rules::rule>, &Table::coll_##name, \
               &Table::coll_i##name, &Table::coll_##name##_init> {                    \
#name                                                                         \
    }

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
constexpr std::size_t line_count = std::tuple_size_v<decltype(collectives)>;
static_assert(3 * line_count == routine_count);

template <std::size_t... Lines>
void install_all(Hooks& hooks, std::index_sequence<Lines...> /*lines*/) {
    (std::get<Lines>(collectives).template install<Lines>(hooks), ...);
}

}  // namespace

void wrap_collectives(Hooks& hooks) { install_all(hooks, std::make_index_sequence<line_count>{}); }

void name_collectives() {
    const auto names =
        std::apply([](const auto&... line) { return std::array{line.name...}; }, collectives);
    std::size_t routine = 0;
    const auto define = [&](const Text& name) {
        ledger().define_cause(cause_of_routine(routine++), name.c_str());
    };
    for (const char* name : names) {
        const int capital = name[0] - 'a' + 'A';
        define(Text().format("MPI_%c%s", capital, name + 1));
        define(Text().format("MPI_I%s", name));
        define(Text().format("MPI_%c%s_init", capital, name + 1));
    }
}

}  // namespace peerscope
