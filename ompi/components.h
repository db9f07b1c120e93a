// The three components, as the hook component puts them into Open MPI's frameworks.
#pragma once

#include "ompi/openmpi.h"

namespace peerscope {

extern mca_pml_base_component_t pml_component;
extern mca_coll_base_component_t coll_component;
extern ompi_osc_base_component_t osc_component;

// The built-in's name, so that component lists and parameters that mention it stay valid.
constexpr const char* component_name = "monitoring";

// What every component starts with. Constant, so that no code runs when the library is loaded.
constexpr mca_base_component_t describe_component(InterfaceVersion interface, const char* name) {
    const auto copy = [](char* to, const char* from) {
        while (*from != '\0') *to++ = *from++;
    };
    mca_base_component_t base{};
    base.mca_major_version = MCA_BASE_VERSION_MAJOR;
    base.mca_minor_version = MCA_BASE_VERSION_MINOR;
    base.mca_release_version = MCA_BASE_VERSION_RELEASE;
    copy(base.mca_project_name, "ompi");
    copy(base.mca_type_name, interface.framework);
    copy(base.mca_component_name, name);
    base.mca_type_major_version = interface.major;
    base.mca_type_minor_version = interface.minor;
    base.mca_project_major_version = base.mca_component_major_version = OMPI_MAJOR_VERSION;
    base.mca_project_minor_version = base.mca_component_minor_version = OMPI_MINOR_VERSION;
    base.mca_project_release_version = base.mca_component_release_version = OMPI_RELEASE_VERSION;
    return base;
}

}  // namespace peerscope
