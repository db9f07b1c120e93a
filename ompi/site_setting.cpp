#include "ompi/site_setting.h"

#include <dlfcn.h>

#include "common/collector/unrecorded.h"
#include "common/format/mca_files.h"

#ifdef PEERSCOPE_IN_TREE
#include "ompi/openmpi.h"
#endif

namespace peerscope {
namespace {

OpenMpiFolders openmpi_folders() {
#ifdef PEERSCOPE_IN_TREE
    return {opal_install_dirs.sysconfdir, ""};
#else
    return {PEERSCOPE_OMPI_SYSCONFDIR, PEERSCOPE_OMPI_PKGDATADIR};
#endif
}

}  // namespace

Text setting_of(const char* name) {
    const Text whole = std::move(Text("pml_monitoring_").append(name));
    const char* exported = std::getenv(Text("OMPI_MCA_").append(whole.c_str()).c_str());
    const char* value = exported;
    for (const FileSetting* one : read_mca_files(openmpi_folders(), whole.c_str())) {
        const bool counts = exported == nullptr || one->outranks_environment;
        if (counts && same_text(one->name.c_str(), whole.c_str())) value = one->value.c_str();
    }
    return Text(value == nullptr ? "" : value);
}

bool is_only_the_sites_wish() {
    const Text enable = setting_of("enable");
    return !setting_of("spool").empty() && setting_of("run_folder").empty() &&
           (enable.empty() || same_text(enable.c_str(), "0"));
}

bool speaks_for_job() {
    const char* rank = std::getenv("PMIX_RANK");
    return rank == nullptr || same_text(rank, "0");
}

Text collector_program(const char* chosen) {
    if (chosen != nullptr && chosen[0] != '\0') return Text(chosen);
#ifdef PEERSCOPE_IN_TREE
    return std::move(Text(opal_install_dirs.libdir).append("/peerscope/peerscope-collector"));
#else
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(openmpi_folders), &library);
    const char* slash =
        library.dli_fname == nullptr ? nullptr : std::strrchr(library.dli_fname, '/');
    Text path;
    if (slash == nullptr) return path;
    path.append(library.dli_fname, static_cast<std::size_t>(slash - library.dli_fname));
    return std::move(path.append("/peerscope-collector"));
#endif
}

void say_why_unrecorded(const char* spool, const char* collector, const char* reason) {
    static bool has_said = false;
    if (spool[0] != '/' || !speaks_for_job() || std::exchange(has_said, true)) return;
    tell_site(collector_program(collector).c_str(), spool, reason);
}

void say_why_unrecorded(const char* reason) {
    if (!setting_of("run_folder").empty() || same_text(setting_of("enable").c_str(), "0")) return;
    say_why_unrecorded(setting_of("spool").c_str(), setting_of("collector").c_str(), reason);
}

}  // namespace peerscope
