#include "tools/profiler/mpi/components.h"

#include <libgen.h>
#include <unistd.h>

#include <climits>

#include "common/format/run_folder.h"
#include "tools/profiler/generated/no_components.h"

namespace peerscope::shim {
namespace {

constexpr const char* run_folder_variable = "OMPI_MCA_pml_monitoring_run_folder";
constexpr const char* enable_variable = "OMPI_MCA_pml_monitoring_enable";
constexpr const char* path_variable = "OMPI_MCA_mca_base_component_path";

constexpr const char* why_no_traffic =
    sizeof PEERSCOPE_NO_COMPONENTS == 1
        ? "peerscope's components are not loaded, or are switched off. Times are still measured."
        : "peerscope was built without its components, and measures only "
          "times. " PEERSCOPE_NO_COMPONENTS;

const char* job_folder = nullptr;
bool folder_is_ours = false;

// Puts the components that lie beside the shim on Open MPI's search path. False if there are none.
bool offer_components() {
    if (find_symbol("mca_hook_peerscope_component") != nullptr) return true;
    std::array<char, PATH_MAX> shim{};
    if (realpath(shim_path(), shim.data()) == nullptr) return false;
    Text folder(dirname(shim.data()));
    if (access(Text(folder.c_str()).append("/mca_hook_peerscope.so").c_str(), R_OK) != 0) {
        return false;
    }
    const char* path = std::getenv(path_variable);
    if (path != nullptr && std::strstr(path, folder.c_str()) != nullptr) return true;
    folder.append(":").append(path != nullptr ? path : "SYSTEM_DEFAULT:USER_DEFAULT");
    return setenv(path_variable, folder.c_str(), 1) == 0;
}

// A name of its own for each launch, on which all ranks agree.
Text default_run_folder() {
    const Text job = job_folder_in(".");
    const char* identity = std::strrchr(job.c_str(), '-');
    Text name;
    name.format("peerscope%.9s", identity == nullptr ? "" : identity);
    return name;
}

const Service* find_service() {
    using Find = int (*)(const char* name, int* index);
    using Get = int (*)(int index, const void* address_of_value, void* source, const char** file);
    const auto find = reinterpret_cast<Find>(find_symbol("mca_base_var_find_by_name"));
    const auto get = reinterpret_cast<Get>(find_symbol("mca_base_var_get_value"));
    int index = 0;
    const unsigned long long* finder = nullptr;
    if (find == nullptr || get == nullptr || find(Service::finder_name, &index) != 0 ||
        get(index, &finder, nullptr, nullptr) != 0) {
        return nullptr;
    }
    const Service* service = reinterpret_cast<const Service* (*)()>(*finder)();
    return service != nullptr && service->version == Service::current_version ? service : nullptr;
}

}  // namespace

void prepare_environment() {
    if (job_folder != nullptr) return;
    // Without our components, this would start Open MPI's own monitoring.
    if (offer_components()) setenv(enable_variable, "2", 0);
    const char* given = std::getenv(run_folder_variable);
    folder_is_ours = given == nullptr || given[0] == '\0';
    if (folder_is_ours) setenv(run_folder_variable, default_run_folder().c_str(), 1);
    const char* run_folder = std::getenv(run_folder_variable);
    job_folder = checked(strdup(job_folder_in(run_folder == nullptr ? "." : run_folder).c_str()));
}

void connect_to_components(Job& job) {
    job.on_its_own = folder_is_ours;
    job.folder = job_folder != nullptr ? job_folder : ".";
    job.service = find_service();
    if (job.service == nullptr) {
        warn("Traffic is missing: %s", why_no_traffic);
    } else if (const char* folder = job.service->job_folder()) {
        job.folder = folder;
    }
}

}  // namespace peerscope::shim
