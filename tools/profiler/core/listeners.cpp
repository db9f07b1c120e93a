#include "tools/profiler/core/listeners.h"

#include "tools/profiler/listeners/call_log/call_log.h"
#include "tools/profiler/listeners/call_sites/call_sites.h"
#include "tools/profiler/listeners/critical_path/critical_path.h"
#include "tools/profiler/listeners/heat_maps/heat_maps.h"
#include "tools/profiler/listeners/lifecycle/mpi_files.h"
#include "tools/profiler/listeners/lifecycle/timing.h"
#include "tools/profiler/listeners/phase_every/phase_every.h"
#include "tools/profiler/listeners/profile/profile.h"
#include "tools/profiler/listeners/trace/trace.h"

namespace peerscope::shim {
namespace {

// Each returns its listener, or null if the settings do not ask for it.
constexpr std::array makers{
    // First, so that its `after` comes last: the other listeners count the call in the old phase.
    make_phase_every, make_profile,   make_call_sites,    make_call_log, make_timing,
    make_mpi_files,   make_heat_maps, make_critical_path, make_trace,
};

std::array<Listener*, makers.size()> active;
std::size_t active_count = 0;

// For each routine, a bit for each position in `active`.
std::array<std::uint32_t, routine_count> watchers;

}  // namespace

void make_listeners() {
    for (const auto make : makers) {
        if (Listener* listener = make()) active[active_count++] = listener;
    }
}

void start_listeners() {
    std::size_t kept = 0;
    for (Listener* listener : listeners()) {
        if (!listener->start()) continue;
        for (std::size_t routine = 0; routine < routine_count; ++routine) {
            if (listener->watches(static_cast<Routine>(routine))) watchers[routine] |= 1U << kept;
        }
        active[kept++] = listener;
    }
    active_count = kept;
}

ListenerList listeners() { return {active.data(), active.data() + active_count}; }

void tell_before(Call& call) {
    for (std::uint32_t left = watchers[index_of(call.routine())]; left != 0; left &= left - 1) {
        active[static_cast<std::size_t>(__builtin_ctz(left))]->before(call);
    }
}

bool tell_after(Call& call) {
    const std::uint32_t all = watchers[index_of(call.routine())];
    for (std::uint32_t left = all; left != 0;) {
        const auto last = static_cast<std::uint32_t>(31 - __builtin_clz(left));
        active[last]->after(call);
        left ^= 1U << last;
    }
    return all != 0;
}

}  // namespace peerscope::shim
