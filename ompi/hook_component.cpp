// The way in. Open MPI loads hook components before it looks for any pml, coll or osc component,
// whatever the user selected. This one uses that moment to put ours in place of the built-in's.
#include "common/base/text.h"
#include "ompi/compatibility.h"
#include "ompi/components.h"
#include "ompi/file_calls.h"
#include "ompi/monitor.h"
#include "ompi/parameters.h"
#include "ompi/pvars.h"
#include "ompi/rank_time.h"

namespace peerscope {
namespace {

bool has_our_name(const mca_base_component_t* component) {
    return same_text(component->mca_component_name, component_name);
}

// A framework takes its static components first, and skips a file that repeats one of their names.
void add_to_static_components(mca_base_framework_t& framework, StaticEntry ours) {
    std::size_t count = 0;
    StaticEntry* old = framework.framework_static_components;
    for (; old != nullptr && old[count] != nullptr; ++count) {
        if (old[count] == ours) return;
    }
    auto* list = static_cast<StaticEntry*>(std::calloc(count + 2, sizeof(void*)));
    if (list == nullptr) return;
    const auto is_replaced = [](StaticEntry one) { return has_our_name(component_in(one)); };
    *std::remove_copy_if(old, old + count, list, is_replaced) = ours;
    framework.framework_static_components = list;
}

// Last, so that we wrap what all the others have set up.
void put_last(mca_base_framework_t& framework, const mca_base_component_t* ours) {
    opal_list_t* components = &framework.framework_components;
    mca_base_component_list_item_t* entry = nullptr;
    for_each_item<mca_base_component_list_item_t>(*components, [&](auto& item) {
        if (has_our_name(item.cli_component)) entry = &item;
    });
    if (entry != nullptr) {
        opal_list_remove_item(components, &entry->super);
    } else {
        entry = OBJ_NEW(mca_base_component_list_item_t);
        if (entry == nullptr) return;
    }
    entry->cli_component = ours;
    opal_list_append(components, &entry->super);
}

template <mca_base_framework_t& Framework, auto& Component>
class FrameworkPatch {
public:
    static void apply() {
        static const mca_base_component_t* lasting = nullptr;
        lasting = ours();
        add_to_static_components(Framework, entry_for(lasting));
        if (mca_base_framework_is_registered(&Framework)) put_last(Framework, ours());
        if (Framework.framework_open != open) {
            own_open = std::exchange(Framework.framework_open, open);
        }
    }

private:
    static const mca_base_component_t* ours() {
        return reinterpret_cast<const mca_base_component_t*>(&Component);
    }

    // Opening drops the components that the user did not select, as in `--mca pml ob1`.
    static int open(mca_base_open_flag_t flags) {
        const int status = own_open != nullptr
                               ? own_open(flags)
                               : mca_base_framework_components_open(&Framework, flags);
        if (status == OMPI_SUCCESS) put_last(Framework, ours());
        return status;
    }

    static inline mca_base_framework_open_fn_t own_open = nullptr;
};

int register_hook() {
    if (!check_compatibility()) return OMPI_ERR_NOT_AVAILABLE;
    note_entry();
    FrameworkPatch<ompi_pml_base_framework, pml_component>::apply();
    FrameworkPatch<ompi_coll_base_framework, coll_component>::apply();
    FrameworkPatch<ompi_osc_base_framework, osc_component>::apply();
    wrap_file_calls();
    register_parameters();
    register_pvars();
    return OMPI_SUCCESS;
}

constexpr ompi_hook_base_component_t describe_hook() {
    ompi_hook_base_component_t hook{};
    hook.hookm_version = describe_component(hook_interface, "peerscope");
    hook.hookm_version.mca_register_component_params = register_hook;
    hook.hookm_mpi_init_bottom = [](int, char**, int, int*) { after_world_init(); };
    hook.hookm_mpi_finalize_top = stop_timing;
    return hook;
}

}  // namespace
}  // namespace peerscope

extern "C" {
[[gnu::visibility("default")]] ompi_hook_base_component_t mca_hook_peerscope_component =
    peerscope::describe_hook();
// By this, Open MPI 6 finds a component that is linked in.
const mca_base_component_t* mca_hook_peerscope_component_ptr =
    &mca_hook_peerscope_component.hookm_version;
}
