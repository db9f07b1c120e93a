#include "ompi/set_up.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "common/base/cgroup.h"
#include "common/format/frame.h"
#include "common/format/run_folder.h"
#include "ompi/pending.h"

namespace peerscope {
namespace {

// mpirun and peerscope set these themselves.
bool is_the_launchers(const char* name) {
    const auto prefixes = {"orte_",
                           "prte_",
                           "ess",
                           "pmix",
                           "plm",
                           "rmaps",
                           "hwloc_",
                           "peerscope_",
                           "pml_monitoring",
                           "shmem_RUNTIME",
                           "mca_",
                           "rank_",
                           "initial_",
                           "mpi_oversubscribe",
                           "opal_tmp",
                           "num_procs",
                           "cpu_type"};
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [&](const char* prefix) { return starts_with(name, prefix); });
}

Text value_of(const mca_base_var_t& variable) {
    const mca_base_var_storage_t& value = *variable.mbv_storage;
    Text text;
    switch (variable.mbv_type) {
        case MCA_BASE_VAR_TYPE_INT:
            return std::move(text.format("%d", value.intval));
        case MCA_BASE_VAR_TYPE_UNSIGNED_INT:
            return std::move(text.format("%u", value.uintval));
        case MCA_BASE_VAR_TYPE_UNSIGNED_LONG:
            return std::move(text.format("%lu", value.ulval));
        case MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG:
            return std::move(text.format("%llu", value.ullval));
        case MCA_BASE_VAR_TYPE_SIZE_T:
            return std::move(text.format("%zu", value.sizetval));
        case MCA_BASE_VAR_TYPE_BOOL:
            return Text(value.boolval ? "1" : "0");
        case MCA_BASE_VAR_TYPE_STRING:
            return Text(value.stringval == nullptr ? "" : value.stringval);
        default:
            return Text("?");
    }
}

// Its component is in use, and has no parameter of that name.
bool is_misspelt(const char* name) {
    int index = 0;
    if (mca_base_var_find_by_name(name, &index) == OPAL_SUCCESS) return false;
    const auto components = {"coll_tuned_", "coll_han_", "pml_ob1_",
                             "btl_vader_",  "btl_sm_",   "btl_tcp_"};
    return std::any_of(components.begin(), components.end(), [&](const char* start) {
        const mca_base_var_t* variable = nullptr;
        for (index = 0; starts_with(name, start) && index < mca_base_var_get_count(); ++index) {
            if (mca_base_var_get(index, &variable) == OPAL_SUCCESS &&
                starts_with(variable->mbv_full_name, start))
                return true;
        }
        return false;
    });
}

// Those from the environment as they were typed, whether or not their component is in use.
void add_environment(Text& facts) {
    constexpr std::size_t longest = 300;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const char* text = *entry;
        if (std::strlen(text) > longest) continue;
        if (starts_with(text, "OMPI_MCA_")) {
            const char* setting = text + std::strlen("OMPI_MCA_");
            if (is_the_launchers(setting)) continue;
            add_fact(facts, "parameter", setting);
            const Text name = std::move(Text().append(setting, std::strcspn(setting, "=")));
            if (is_misspelt(name.c_str())) add_fact(facts, "unknown_parameter", name.c_str());
            continue;
        }
        for (const char* prefix : {"UCX_TLS=",
                                   "UCX_NET_DEVICES=",
                                   "FI_PROVIDER=",
                                   "OMP_NUM_THREADS=",
                                   "OMP_PROC_BIND=",
                                   "OMP_PLACES=",
                                   "MKL_NUM_THREADS=",
                                   "OPENBLAS_NUM_THREADS=",
                                   "SLURM_JOB_ID=",
                                   "SLURM_STEP_ID=",
                                   "SLURM_JOB_ACCOUNT=",
                                   "SLURM_JOB_PARTITION=",
                                   "SLURM_RESTART_COUNT=",
                                   "SLURM_ARRAY_JOB_ID=",
                                   "SLURM_ARRAY_TASK_ID=",
                                   "SLURM_JOB_CPUS_PER_NODE=",
                                   "SLURM_CPUS_ON_NODE=",
                                   "SLURM_GPUS_ON_NODE=",
                                   "SLURM_STEP_NUM_TASKS=",
                                   "SLURM_MEM_PER_NODE=",
                                   "SLURM_MEM_PER_CPU=",
                                   "SLURM_JOB_GPUS=",
                                   "CUDA_VISIBLE_DEVICES=",
                                   "ROCR_VISIBLE_DEVICES=",
                                   "ZE_AFFINITY_MASK=",
                                   "PMI_SIZE=",
                                   "MALLOC_MMAP_THRESHOLD_=",
                                   "MALLOC_MMAP_MAX_=",
                                   "GOTO_NUM_THREADS=",
                                   "PBS_JOBID=",
                                   "PBS_ACCOUNT=",
                                   "PBS_QUEUE=",
                                   "PBS_NP=",
                                   "NCPUS=",
                                   "LSB_JOBID=",
                                   "LSB_PROJECT_NAME=",
                                   "LSB_QUEUE=",
                                   "LSB_DJOB_NUMPROC="}) {
            if (starts_with(text, prefix)) add_fact(facts, "environment", text);
        }
    }
}

// The files in Open MPI's own folder are the site's choice, and left out. But whether a cure for
// a collective is safe depends on all of coll/tuned's parameters.
void add_parameters_from_files(Text& facts) {
    const char* site_folder = opal_install_dirs.sysconfdir;
    for (int index = 0; index < mca_base_var_get_count(); ++index) {
        const mca_base_var_t* variable = nullptr;
        if (mca_base_var_get(index, &variable) != OPAL_SUCCESS ||
            variable->mbv_source != MCA_BASE_VAR_SOURCE_FILE || variable->mbv_storage == nullptr ||
            variable->mbv_synonym_for >= 0 || is_the_launchers(variable->mbv_full_name)) {
            continue;
        }
        const char* file = nullptr;
        mca_base_var_get_value(index, nullptr, nullptr, &file);
        const bool is_sites =
            file == nullptr || (site_folder != nullptr && starts_with(file, site_folder));
        if (is_sites && !starts_with(variable->mbv_full_name, "coll_tuned_")) continue;
        add_fact(
            facts, "parameter",
            Text().format("%s=%s", variable->mbv_full_name, value_of(*variable).c_str()).c_str());
    }
}

// Network devices that are faster than TCP and have a link.
void add_devices(Text& facts) {
    for_each_entry(Text("/sys/class/infiniband"), [&](const char* device) {
        const KernelFile state(Text().format("/sys/class/infiniband/%s/ports/1/state", device));
        if (std::strstr(state.text(), "ACTIVE") != nullptr) add_fact(facts, "device", device);
        return true;
    });
    for_each_entry(Text("/sys/class/cxi"), [&](const char* device) {
        add_fact(facts, "device", device);
        return true;
    });
}

// Open MPI 5 has a framework for it. In 4.1 it is a parameter, which vader changes if it must.
bool lacks_single_copy() {
    if (auto* const* module = static_cast<void* const*>(dlsym(RTLD_DEFAULT, "mca_smsc"))) {
        return *module == nullptr;
    }
    const mca_base_var_t* variable = nullptr;
    char* name = nullptr;
    const int index = mca_base_var_find("opal", "btl", "vader", "single_copy_mechanism");
    if (index < 0 || mca_base_var_get(index, &variable) != OPAL_SUCCESS ||
        variable->mbv_enumerator == nullptr ||
        variable->mbv_enumerator->string_from_value(
            variable->mbv_enumerator, variable->mbv_storage->intval, &name) != OPAL_SUCCESS) {
        return false;
    }
    const bool lacks = same_text(name, "none") || same_text(name, "emulated");
    std::free(name);
    return lacks;
}

void add_program(Text& facts) {
    const bool by_mpirun = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
    add_fact(facts, "launcher", by_mpirun ? "mpirun" : was_launched_by_srun() ? "srun" : "none");
    for (const auto& [symbol, name] :
         {std::pair("__asan_init", "address"), std::pair("__tsan_init", "thread"),
          std::pair("__msan_init", "memory")}) {
        if (dlsym(RTLD_DEFAULT, symbol) != nullptr) add_fact(facts, "sanitizer", name);
    }
}

void add_name(RankTime::Name& list, const char* name) {
    if (std::strstr(list.data(), name) != nullptr) return;
    const std::size_t used = std::strlen(list.data());
    static_cast<void>(
        std::snprintf(list.data() + used, list.size() - used, "%s%s", used == 0 ? "" : ",", name));
}

}  // namespace

Text set_up_facts() {
    Text facts;
    add_fact(facts, "pml", mca_pml_base_selected_component.pmlm_version.mca_component_name);
    if (opal_process_info.my_local_rank == 0) {
        add_fact(facts, "node_processors",
                 Text().format("%ld", sysconf(_SC_NPROCESSORS_ONLN)).c_str());
        const KernelFile core(Text("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list"));
        const auto length = static_cast<int>(std::strcspn(core.text(), "\n"));
        add_fact(facts, "first_core", Text().format("%.*s", length, core.text()).c_str());
        const KernelFile memory(Text("/proc/meminfo"));
        add_fact(facts, "node_memory",
                 Text().format("%" PRId64, memory.number_after("MemTotal:") * 1024).c_str());
        add_devices(facts);
        add_fact(facts, "cpuset", allowed_processors().c_str());
        if (const std::int64_t limit = memory_limit(); limit > 0) {
            add_fact(facts, "memory_limit", Text().format("%" PRId64, limit).c_str());
        }
        if (lacks_single_copy()) add_fact(facts, "single_copy", "none");
    }
    if (const Quota quota = processor_quota(); quota.millicores > 0) {
        add_fact(facts, "cpu_quota",
                 Text().format("%" PRId64 ",%" PRIx64, quota.millicores, quota.group).c_str());
    }
    if (ompi_proc_local()->super.proc_name.vpid == 0) {
        add_environment(facts);
        add_parameters_from_files(facts);
        add_program(facts);
    }
    dlerror();  // the application must not find ours
    return facts;
}

int note_transports(RankTime& rank, int first, int most) {
    if (!pml_shows_requests()) return 0;
    const ompi_group_t& world = *ompi_mpi_comm_world.comm.c_local_group;
    const int end = first + std::min(most, world.grp_proc_count - first);
    for (int position = first; position < end; ++position) {
        ompi_proc_t* peer = world.grp_proc_pointers[position];
        if (peer == nullptr || ompi_proc_is_sentinel(peer) || peer == ompi_proc_local()) continue;
        const auto* endpoint = static_cast<const mca_bml_base_endpoint_t*>(
            peer->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_BML]);
        if (endpoint == nullptr || endpoint->btl_send.arr_size == 0) continue;
        // Another thread may be connecting to this peer.
        const mca_btl_base_module_t* btl = endpoint->btl_send.bml_btls[0].btl;
        if (btl == nullptr) continue;
        const bool is_local = OPAL_PROC_ON_LOCAL_NODE(peer->super.proc_flags);
        add_name(is_local ? rank.within_node : rank.between_nodes,
                 btl->btl_component->btl_version.mca_component_name);
    }
    return end < world.grp_proc_count ? end : 0;
}

}  // namespace peerscope
