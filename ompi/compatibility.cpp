#include "ompi/compatibility.h"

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

// Without them, all that the application sends would pass for the library's own.
bool refuse_without_bindings() {
    say_why_unrecorded("no-bindings");
    if (speaks_for_job() && !is_only_the_sites_wish()) {
        say("no shared library of this Open MPI has the MPI routines, so the application's "
            "messages cannot be told from the library's. The job continues without peerscope.");
    }
    return false;
}

}  // namespace

bool check_compatibility() {
    if (!find_bindings()) return refuse_without_bindings();
    std::array<char, longest_version> running{};
    int length = 0;
    bindings()[0].library_version(running.data(), &length);
    running[std::strcspn(running.data(), ",")] = '\0';

    Text built;
    built.format("Open MPI v%d.%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                 OMPI_RELEASE_VERSION);
    const char after_version = running[built.size()];
    const bool same_version =
        starts_with(running.data(), built.c_str()) && (after_version < '0' || after_version > '9');
    if (same_version && same_layouts()) return true;
    const char* number = running.data() + std::strcspn(running.data(), "0123456789");
    Text reason(same_version ? "configured-differently" : "openmpi-");
    if (!same_version) reason.append(number, std::strspn(number, "0123456789."));
    say_why_unrecorded(reason.c_str());
    if (speaks_for_job() && !is_only_the_sites_wish()) {
        say("this library was built for %s, but the job uses %s%s, so it refuses to load. The job "
            "continues without peerscope; build peerscope against the job's Open MPI.",
            built.c_str(), running.data(), same_version ? " configured differently" : "");
    }
    return false;
}

}  // namespace peerscope
