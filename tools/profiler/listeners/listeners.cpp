#include "tools/profiler/listeners/listeners.h"

#include <unistd.h>

#include "common/base/mutex.h"
#include "tools/profiler/listeners/phases.h"

namespace peerscope::shim {
namespace {

Immortal<Vector<Listener*>> active;
Nanoseconds step_began = 0;

// A program may read its checkpoint before it starts MPI.
Mutex early_mutex;
Immortal<Vector<LifecycleEvent>> early_events;

void tell(const LifecycleEvent& event) {
    for (Listener* listener : listeners()) listener->mark(event);
}

}  // namespace

Vector<Listener*>& listeners() { return *active; }

void set_aside(Ticks duration) {
    if (!is_running()) {
        step_began += TickRate().nanoseconds(duration);
        return;
    }
    for (Listener* listener : listeners()) listener->time_set_aside(duration);
}

void announce(const LifecycleEvent& event) {
    if (stage < Stage::running) {
        const Lock lock(early_mutex);
        if (stage < Stage::running) {
            constexpr std::size_t most_kept = 1000;
            if (early_events->size() == most_kept) return;
            LifecycleEvent kept = event;
            if (event.file != nullptr) kept.file = strdup(event.file);
            early_events->push_back(kept);
            return;
        }
    }
    if (getpid() == job().process) tell(event);
}

void begin_step(Nanoseconds when) { step_began = when; }

void end_init() {
    const Lock lock(early_mutex);
    tell({Event::init, step_began, monotonic_clock(), nullptr});
    for (const LifecycleEvent& event : *early_events) tell(event);
    start_phases();
    stage = Stage::running;
}

void end_finalize() { tell({Event::finalize, step_began, monotonic_clock(), nullptr}); }

}  // namespace peerscope::shim
