#include "ompi/compatibility.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "common/base/output.h"
#include "ompi/bindings.h"
#include "ompi/openmpi.h"
#include "ompi/site_setting.h"

namespace peerscope {
namespace {

constexpr std::size_t longest_version = 8192;  // in the standard ABI

// Options such as --enable-debug change the layouts without changing the version.
bool same_layouts() {
    return ompi_communicator_t_class.cls_sizeof == sizeof(ompi_communicator_t) &&
           ompi_datatype_t_class.cls_sizeof == sizeof(ompi_datatype_t) &&
           ompi_group_t_class.cls_sizeof == sizeof(ompi_group_t) &&
           ompi_proc_t_class.cls_parent->cls_sizeof == sizeof(opal_proc_t) &&
           ompi_request_t_class.cls_sizeof == sizeof(ompi_request_t) &&
           ompi_win_t_class.cls_sizeof == sizeof(ompi_win_t) &&
           mca_coll_base_module_t_class.cls_sizeof == sizeof(mca_coll_base_module_t);
}

// Such as "Open MPI v4.1.4". A tool like ompi_info may have loaded no MPI routine to ask.
Text running_version() {
    using Ask = decltype(Bindings::library_version);
    auto ask = reinterpret_cast<Ask>(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"));
    if (find_bindings() && ask == nullptr) ask = bindings()[0].library_version;
    Text version;
    if (ask == nullptr) {
        const auto* number = static_cast<const char*>(dlsym(RTLD_DEFAULT, "ompi_version_string"));
        version.format("Open MPI v%s", number == nullptr ? "?" : number);
    } else {
        std::array<char, longest_version> text{};
        int length = 0;
        ask(text.data(), &length);
        version.append(text.data(), std::strcspn(text.data(), ","));
    }
    dlerror();  // the application must not find ours
    return version;
}

}  // namespace

bool check_bindings() {
    if (bindings()[0].base != nullptr) return true;
    say_why_unrecorded("no-bindings");
    if (speaks_for_job() && !is_only_the_sites_wish()) {
        say("no shared library of this Open MPI has the MPI routines, so the application's "
            "messages cannot be told from the library's. The job continues without peerscope.");
    }
    return false;
}

bool check_compatibility() {
    const Text running = running_version();
    Text built;
    built.format("Open MPI v%d.%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                 OMPI_RELEASE_VERSION);
    const char after_version = running.c_str()[std::min(built.size(), running.size())];
    const bool same_version =
        starts_with(running.c_str(), built.c_str()) && (after_version < '0' || after_version > '9');
    if (same_version && same_layouts()) return true;
    const char* number = running.c_str() + std::strcspn(running.c_str(), "0123456789");
    Text reason(same_version ? "configured-differently" : "openmpi-");
    if (!same_version) reason.append(number, std::strspn(number, "0123456789."));
    say_why_unrecorded(reason.c_str());
    if (speaks_for_job() && !is_only_the_sites_wish()) {
        say("this library was built for %s, but the job uses %s%s, so it refuses to load. The job "
            "continues without peerscope; build peerscope against the job's Open MPI.",
            built.c_str(), running.c_str(), same_version ? " configured differently" : "");
    }
    return false;
}

}  // namespace peerscope
