// Timing the routines that make and free communicators, windows and files. Their bindings call
// these functions of libmpi, by way of its table of imports.
#include <dlfcn.h>

#include "common/base/rebinding.h"
#include "ompi/bindings.h"
#include "ompi/timer.h"

namespace peerscope {
namespace {

// `communicator` is the position of the one whose members all call it.
struct Inner {
    const char* name;
    int communicator = -1;
};

// clang-format off
// A version of Open MPI may lack some. In any that is missed, the polls still show.
constexpr std::array<Inner, 30> functions{{
    {"ompi_file_open", 0}, {"ompi_file_close"},
    {"ompi_comm_dup", 0}, {"ompi_comm_dup_with_info", 0}, {"ompi_comm_idup"},
    {"ompi_comm_idup_with_info"}, {"ompi_comm_split", 0}, {"ompi_comm_split_type", 0},
    {"ompi_comm_create", 0}, {"ompi_comm_create_group"}, {"ompi_comm_create_from_group"},
    {"ompi_intercomm_create"}, {"ompi_intercomm_create_from_groups"}, {"ompi_comm_enable"},
    {"ompi_comm_nextcid"}, {"ompi_comm_activate"}, {"ompi_comm_free"},
    {"mca_topo_base_comm_select"}, {"mca_topo_base_cart_create", 1}, {"mca_topo_base_cart_sub", 0},
    {"mca_topo_base_graph_create", 1}, {"mca_topo_base_dist_graph_create_adjacent", 1},
    {"ompi_win_create", 3}, {"ompi_win_allocate", 3}, {"ompi_win_allocate_shared", 3},
    {"ompi_win_create_dynamic", 1}, {"ompi_win_free"}, {"ompi_dpm_connect_accept"},
    {"ompi_dpm_spawn"}, {"ompi_dpm_disconnect"}}};
// clang-format on
constexpr std::size_t of_files = 2;

template <std::size_t Index>
struct Constructor
    : TimingRule<(Index < of_files ? TimeKind::file : TimeKind::other),
                 (functions[Index].communicator < 0 ? CallWord::plain : CallWord::communicator)> {
    static inline WordFunction next = nullptr;

    template <typename... Words>
    static void note(Timer& timer, Words... words) {
        const std::array<Word, sizeof...(words)> all{words...};
        timer.object =
            reinterpret_cast<const void*>(all[std::max(functions[Index].communicator, 0)]);
    }

    static void* stand_in() {
        if (next == nullptr)
            next = reinterpret_cast<WordFunction>(dlsym(RTLD_DEFAULT, functions[Index].name));
        return next == nullptr ? nullptr
                               : reinterpret_cast<void*>(Timed<Constructor, WordFunction>::hot);
    }
};

template <std::size_t... Indices>
void* stand_in_for(const char* symbol, std::index_sequence<Indices...> /*indices*/) {
    void* found = nullptr;
    ((found =
          same_text(symbol, functions[Indices].name) ? Constructor<Indices>::stand_in() : found),
     ...);
    return found;
}

}  // namespace

void wrap_constructors() {
    rebind_in_openmpi([](const char* symbol) {
        return stand_in_for(symbol, std::make_index_sequence<functions.size()>());
    });
    dlerror();  // the application must not find ours
}

}  // namespace peerscope
