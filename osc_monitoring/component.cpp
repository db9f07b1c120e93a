// The one-sided component. It never offers a module of its own. It lets Open MPI choose as it
// would, then wraps the chosen module in place, so that the module is still the type its component
// expects.
#include "ompi/components.h"
#include "ompi/monitor.h"
#include "ompi/timer.h"
#include "osc_monitoring/window.h"

namespace peerscope {
namespace {

Mutex windows_mutex;
HashMap<ompi_win_t*, Window*>* windows = nullptr;

bool remember(ompi_win_t* win, Window* window) {
    const Lock lock(windows_mutex);
    if (windows == nullptr) windows = create<HashMap<ompi_win_t*, Window*>>();
    return windows != nullptr && windows->set(win, window);
}

Window& look_up(ompi_win_t* win) {
    const Lock lock(windows_mutex);
    return **windows->find(win);
}

int free_window(ompi_win_t* win) {
    Window& window = look_up(win);
    const int status = window.next.osc_free(win);
    if (status != OMPI_SUCCESS) return status;
    ledger().drop_routes(window.monitored.account, win);
    release(window.monitored);
    destroy(&window);
    const Lock lock(windows_mutex);
    windows->erase(win);
    return status;
}

// Only a short cut: the stack would give the same cause, but fences are frequent.
int fence(int assertions, ompi_win_t* win) {
    const Inside inside(fence_cause);
    const TimedScope timed(word_of(TimeKind::synchronisation, CallWord::plain, fence_cause));
    return window_of(win).next.osc_fence(assertions, win);
}

void wrap_window(ompi_win_t* win, Comm comm) {
    MonitoredComm* monitored = find_monitored(comm);
    if (monitored == nullptr || monitored->is_muted || this_thread.cause() == muted) return;
    if (monitored->made_by == Purpose::file) {
        return ledger().add_caveat(
            "MPI-IO moved data with one-sided calls of its own, which one-sided traffic leaves "
            "out. Internal traffic has them only if they went through the PML.");
    }
    ompi_osc_base_module_t& module = *win->w_osc_module;
    auto* window = create<Window>(*monitored, module);
    if (window == nullptr || !remember(win, window)) return destroy(window);
    hold(*monitored);
    module.osc_free = free_window;
    module.osc_fence = fence;
    wrap_operations(module);
    if (is_timing()) wrap_synchronisation(module);
}

int query(ompi_win_t* /*win*/, void** /*base*/, std::size_t /*size*/, Unit /*unit*/, Comm /*comm*/,
          opal_info_t* /*info*/, int /*flavor*/) {
    return INT_MAX;
}

int select(ompi_win_t* win, void** base, std::size_t size, Unit unit, Comm comm, opal_info_t* info,
           int flavor, int* model) {
    // Open MPI's own rule: the highest priority wins, and of equals the first.
    const ompi_osc_base_component_t* best = nullptr;
    int highest = -1;
    for_each_item<mca_base_component_list_item_t>(
        ompi_osc_base_framework.framework_components, [&](const auto& item) {
            const auto* other =
                reinterpret_cast<const ompi_osc_base_component_t*>(item.cli_component);
            if (other == &osc_component) return;
            const int priority = other->osc_query(win, base, size, unit, comm, info, flavor);
            if (priority <= highest) return;
            best = other;
            highest = priority;
        });
    if (best == nullptr) return OMPI_ERR_NOT_SUPPORTED;
    const int status = best->osc_select(win, base, size, unit, comm, info, flavor, model);
    if (status == OMPI_SUCCESS) wrap_window(win, comm);
    return status;
}

constexpr ompi_osc_base_component_t describe() {
    ompi_osc_base_component_t component{};
    component.osc_version = describe_component(osc_interface, component_name);
    component.osc_init = [](bool /*progress_threads*/, bool /*mpi_threads*/) -> int {
        if (is_monitoring()) return OMPI_SUCCESS;
        return OMPI_ERR_NOT_AVAILABLE;
    };
    component.osc_query = query;
    component.osc_select = select;
    component.osc_finalize = []() -> int { return OMPI_SUCCESS; };
    return component;
}

}  // namespace

Window& window_of(ompi_win_t* win) {
    const RouteKey key{win, 0, nobody};
    if (const Route* route = this_thread.routes.find(key))
        return *static_cast<Window*>(route->payload);
    Window& window = look_up(win);
    if (Route* route =
            add_route(window.monitored.account, key, {Kind::uncounted, no_cause, nobody})) {
        route->payload = &window;
    }
    return window;
}

ompi_osc_base_component_t osc_component = describe();

}  // namespace peerscope
