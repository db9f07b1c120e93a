// Timing the calls that open and close a window's epochs.
#include <tuple>

#include "ompi/timer.h"
#include "osc_monitoring/window.h"

namespace peerscope {
namespace {

using Module = ompi_osc_base_module_t;

template <auto Member, TimeKind Kind = TimeKind::synchronisation>
struct Synchronisation : TimingRule<Kind> {
    template <typename... Arguments>
    static int next(Arguments... arguments) {
        const Window& window = window_of(std::get<ompi_win_t*>(std::tuple{arguments...}));
        return (window.next.*Member)(arguments...);
    }

    static bool found(ompi_win_t* /*win*/, const int* done) { return *done != 0; }

    static void install(Module& module) {
        using Function = std::remove_reference_t<decltype(module.*Member)>;
        if (module.*Member != nullptr) module.*Member = Timed<Synchronisation, Function>::hot;
    }
};

template <auto... Members>
void install_all(Module& module) {
    (Synchronisation<Members>::install(module), ...);
}

}  // namespace

void wrap_synchronisation(Module& module) {
    install_all<&Module::osc_start, &Module::osc_complete, &Module::osc_post, &Module::osc_wait,
                &Module::osc_lock, &Module::osc_unlock, &Module::osc_lock_all,
                &Module::osc_unlock_all, &Module::osc_flush, &Module::osc_flush_all,
                &Module::osc_flush_local, &Module::osc_flush_local_all>(module);
    Synchronisation<&Module::osc_test, TimeKind::poll>::install(module);
}

}  // namespace peerscope
