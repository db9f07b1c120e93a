// Timing the routines that make and free communicators, windows and files. Their bindings call
// these functions of libmpi, by way of its table of imports.
#include <dlfcn.h>

#include "common/base/rebinding.h"
#include "ompi/timer.h"

namespace peerscope {
namespace {

// clang-format off
// A version of Open MPI may lack some. In any that is missed, the polls still show.
constexpr std::array names{
    "ompi_file_open", "ompi_file_close",
    "ompi_comm_dup", "ompi_comm_dup_with_info", "ompi_comm_idup", "ompi_comm_idup_with_info",
    "ompi_comm_split", "ompi_comm_split_type", "ompi_comm_create", "ompi_comm_create_group",
    "ompi_comm_create_from_group", "ompi_intercomm_create", "ompi_intercomm_create_from_groups",
    "ompi_comm_enable", "ompi_comm_nextcid", "ompi_comm_activate", "ompi_comm_free",
    "mca_topo_base_comm_select", "mca_topo_base_cart_create", "mca_topo_base_cart_sub",
    "mca_topo_base_graph_create", "mca_topo_base_dist_graph_create_adjacent",
    "ompi_win_create", "ompi_win_allocate", "ompi_win_allocate_shared",
    "ompi_win_create_dynamic", "ompi_win_free", "ompi_dpm_connect_accept", "ompi_dpm_spawn",
    "ompi_dpm_disconnect"};
// clang-format on
constexpr std::size_t of_files = 2;

// Each takes integers and pointers alone, and no more than these. A function ignores those that
// are left over, so one stand-in fits them all, in every version.
using Word = std::uintptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

template <std::size_t Index>
struct Constructor : TimingRule<(Index < of_files ? TimeKind::file : TimeKind::other)> {
    static inline Function next = nullptr;

    static void install() {
        if (next != nullptr) return;
        next = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, names[Index]));
        if (next == nullptr) return;
        rebind_in(&ompi_io_base_framework, names[Index],
                  reinterpret_cast<void*>(Timed<Constructor, Function>::hot));
    }
};

template <std::size_t... Indices>
void install_all(std::index_sequence<Indices...> /*indices*/) {
    (Constructor<Indices>::install(), ...);
}

}  // namespace

void wrap_constructors() {
    install_all(std::make_index_sequence<names.size()>());
    dlerror();  // the application must not find ours
}

}  // namespace peerscope
