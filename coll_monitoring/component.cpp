// The collective component. Its module offers no function: it is enabled last, and then wraps what
// the others have put into the communicator's table.
#include "coll_monitoring/algorithms.h"
#include "ompi/components.h"
#include "ompi/monitor.h"
#include "ompi/patches.h"

namespace peerscope {
namespace {

constexpr int highest_priority = 100;

// These move data through shared memory or the network's hardware, not through the PML.
constexpr std::array bypassing_components{"sm", "xhc", "acoll", "hcoll", "ucc", "fca", "portals4"};

// These leave a communicator's table as it is, once they have been enabled.
constexpr std::array steady_components{"tuned", "libnbc", "basic",      "self",
                                       "inter", "cuda",   "accelerator"};

void note_bypassing_components(mca_coll_base_comm_coll_t& table) {
    const std::array in_use{table.coll_allgather_module, table.coll_allreduce_module,
                            table.coll_alltoall_module,  table.coll_barrier_module,
                            table.coll_bcast_module,     table.coll_gather_module,
                            table.coll_reduce_module,    table.coll_scatter_module};
    for_each_item<EnabledCollective>(*table.module_list, [&](const EnabledCollective& enabled) {
        const auto is_enabled = [&](const char* name) {
            return same_text(name, enabled.component_name);
        };
        if (std::count(in_use.begin(), in_use.end(), enabled.module) == 0 ||
            std::none_of(bypassing_components.begin(), bypassing_components.end(), is_enabled)) {
            return;
        }
        Text caveat;
        caveat.format(
            "The collective component coll/%s was in use. It can bypass the PML, and internal "
            "traffic leaves out what it moves that way.",
            enabled.component_name);
        ledger().add_caveat(caveat.c_str());
    });
}

bool has_unsteady_component(mca_coll_base_comm_coll_t& table) {
    bool found = false;
    for_each_item<EnabledCollective>(*table.module_list, [&](const EnabledCollective& enabled) {
        const auto is_it = [&](const char* name) {
            return same_text(name, enabled.component_name);
        };
        found = found || std::none_of(steady_components.begin(), steady_components.end(), is_it);
    });
    return found;
}

void join_local_half(Comm comm, MonitoredComm& monitored) {
    // An intracommunicator leaves c_local_comm uninitialised.
    MonitoredComm* local = OMPI_COMM_IS_INTER(comm) ? find_monitored(comm->c_local_comm) : nullptr;
    if (local == nullptr) return;
    local->outer = &monitored;
    local->library_own = true;
    local->is_muted = monitored.is_muted;
}

int enable(mca_coll_base_module_t* /*module*/, Comm comm) {
    MonitoredComm* monitored = find_monitored(comm);
    if (monitored == nullptr) return OMPI_ERR_OUT_OF_RESOURCE;
    if (monitored->is_muted) return OMPI_ERR_NOT_AVAILABLE;
    note_bypassing_components(*comm->c_coll);
    auto* hooks = extend_collective_table<Hooks>(comm);
    if (hooks == nullptr) return OMPI_ERR_OUT_OF_RESOURCE;
    hooks->monitored = monitored;
    hooks->root = OMPI_COMM_IS_INTER(comm) ? MPI_ROOT : ompi_comm_rank(comm);
    hooks->covered = false;
    hooks->may_be_rewritten = has_unsteady_component(hooks->table);
    hooks->slots = {};
    wrap_collectives(*hooks);
    return OMPI_SUCCESS;
}

mca_coll_base_module_t* query(Comm comm, int* priority) {
    if (MonitoredComm* monitored = find_monitored(comm)) join_local_half(comm, *monitored);
    mca_coll_base_module_t* module = checked(OBJ_NEW(mca_coll_base_module_t));
    if (module != nullptr) module->coll_module_enable = enable;
    *priority = highest_priority;
    return module;
}

constexpr mca_coll_base_component_t describe() {
    mca_coll_base_component_t component{};
    component.collm_version = describe_component(coll_interface, component_name);
    component.collm_init_query = [](bool /*progress_threads*/, bool /*mpi_threads*/) -> int {
        if (!is_monitoring()) return OMPI_ERR_NOT_AVAILABLE;
        name_collectives();
        watch_algorithms();
        return OMPI_SUCCESS;
    };
    component.collm_comm_query = query;
    return component;
}

}  // namespace

mca_coll_base_component_t coll_component = describe();

}  // namespace peerscope
