// A component of its own, which stores the loader's reason if mca_hook_peerscope.so cannot load.
//
// That may depend on the application, as when its libraries have used up static TLS, so only its
// own process can ask. This library needs nothing that could be lacking: no TLS and no libmpi.
#include <dlfcn.h>

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "ompi/components.h"
#include "ompi/site_setting.h"

namespace peerscope {
namespace {

// Null if the components can load. They are then loaded already, unless the user left them out.
const char* refusal() {
    Dl_info own{};
    if (dladdr(reinterpret_cast<void*>(refusal), &own) == 0) return nullptr;
    const char* slash = std::strrchr(own.dli_fname, '/');
    if (slash == nullptr) return nullptr;
    Text path;
    path.append(own.dli_fname, slash - own.dli_fname).append("/mca_hook_peerscope.so");
    void* components = dlopen(path.c_str(), RTLD_NOW);
    if (components == nullptr) return dlerror();
    dlclose(components);
    return nullptr;
}

void store(const char* run_folder, const char* reason) {
    Text sentence;
    sentence.format("%s. To load it, %s.\n", reason,
                    std::strstr(reason, "static TLS") != nullptr
                        ? "set GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536 for every rank"
                        : "mend that or reinstall peerscope");
    const Text folder = job_folder_in(run_folder);
    if (make_folders(folder.c_str()) != 0) return;
    write_file(node_path(folder.c_str(), host_name().c_str(), "refused").c_str(), sentence);
}

int check() {
    const char* run_folder = std::getenv("OMPI_MCA_pml_monitoring_run_folder");
    const bool has_folder = run_folder != nullptr && run_folder[0] != '\0';
    const char* reason = has_folder || speaks_for_job() ? refusal() : nullptr;
    if (reason != nullptr && has_folder) {
        store(run_folder, Text(reason).c_str());
    } else if (reason != nullptr) {
        say_why_unrecorded(std::strstr(reason, "static TLS") != nullptr ? "static-tls"
                                                                        : "not-loaded");
    }
    return OMPI_ERR_NOT_AVAILABLE;
}

constexpr ompi_hook_base_component_t describe_check() {
    ompi_hook_base_component_t hook{};
    hook.hookm_version = describe_component(hook_interface, "peerscope_check");
    hook.hookm_version.mca_register_component_params = check;
    return hook;
}

}  // namespace
}  // namespace peerscope

extern "C" {
[[gnu::visibility("default")]] ompi_hook_base_component_t mca_hook_peerscope_check_component =
    peerscope::describe_check();
}
