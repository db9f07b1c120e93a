#include "tools/profiler/listeners/phases.h"

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/listeners.h"
#include "tools/profiler/process/job.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

constexpr PhaseId surplus_phase = outside_phases + 1;
constexpr PhaseId first_named_phase = surplus_phase + 1;

// Deeper phases count as their parent, so that a loop that forgets to end one costs no memory.
constexpr std::size_t depth_limit = 32;

struct State {
    HashMap<std::uint64_t, PhaseId> id_of_path;
    Text outermost;
    std::array<Text, depth_limit> open;
    std::size_t depth = 0;
    bool started = false;
    bool recording = true;
    bool recording_was_set = false;
};

Mutex mutex;
Immortal<State> state;
std::array<const char*, first_named_phase + phase_limit> names{"(stopped)", "", "(further phases)"};

Text current_path() {
    Text path(state->outermost.c_str());
    for (std::size_t level = 0; level < std::min(state->depth, depth_limit); ++level) {
        path.append(path.empty() ? "" : "/").append(state->open[level].c_str());
    }
    return path;
}

PhaseId id_of(const Text& path) {
    if (path.empty()) return outside_phases;
    const std::uint64_t key = hash_text(path.c_str());
    if (const PhaseId* known = state->id_of_path.find(key)) return *known;
    const auto phase = static_cast<PhaseId>(first_named_phase + state->id_of_path.size());
    if (phase == names.size()) {
        add_caveat("There were more than %u phases; the later ones are counted together as \"%s\".",
                   phase_limit, names[surplus_phase]);
        return surplus_phase;
    }
    names[phase] = checked(strdup(path.c_str()));
    return names[phase] != nullptr && state->id_of_path.set(key, phase) ? phase : surplus_phase;
}

void cut_traffic() {
    if (job().service == nullptr) return;
    const PhaseId phase = current_phase;
    if (phase == stopped_phase) return job().service->cut_unrecorded(names[phase]);
    job().service->cut_phase(phase == outside_phases ? nullptr : names[phase]);
}

void enter(PhaseId phase) {
    current_phase = phase;
    switch_threads_to(phase);
    const Ticks when = now();
    for (Listener* listener : listeners()) listener->phase_changed(phase, when);
}

PhaseId wanted_phase() {
    if (!std::exchange(state->recording_was_set, true)) {
        state->recording = !is_on(Option::start_stopped);
    }
    return state->recording ? id_of(current_path()) : stopped_phase;
}

void update() {
    if (stage == Stage::before && early_observer != nullptr) early_observer(wanted_phase());
    if (!state->started) return;
    const PhaseId phase = wanted_phase();
    if (phase == current_phase) return;
    cut_traffic();
    enter(phase);
}

}  // namespace

void begin_phase(const char* name) {
    const Lock lock(mutex);
    if (state->depth < depth_limit) {
        state->open[state->depth] = Text(name == nullptr || name[0] == '\0' ? "(unnamed)" : name);
    } else {
        add_caveat("Phases were nested more than %zu deep; deeper ones count as their parent.",
                   depth_limit);
    }
    ++state->depth;
    update();
}

void end_phase() {
    const Lock lock(mutex);
    if (state->depth == 0) {
        add_caveat("Phases are unbalanced: peerscope_phase_end was called with no phase open.");
        return;
    }
    --state->depth;
    update();
}

void set_outermost_phase(const char* name) {
    const Lock lock(mutex);
    state->outermost = Text(name);
    update();
}

void set_recording(bool recording) {
    const Lock lock(mutex);
    state->recording = recording;
    state->recording_was_set = true;
    update();
}

const char* phase_name(PhaseId phase) { return names[phase]; }

void start_phases() {
    const Lock lock(mutex);
    state->started = true;
    // What MPI_Init itself sent belongs to no phase.
    if (job().service != nullptr) job().service->cut_unrecorded(nullptr);
    enter(wanted_phase());
}

void stop_phases() {
    const Lock lock(mutex);
    if (state->depth > 0) {
        add_caveat(
            "Phases are unbalanced: \"%s\" was never ended, and lasts to the end of the run.",
            state->open[std::min(state->depth, depth_limit) - 1].c_str());
    }
    state->started = false;
    if (current_phase == outside_phases || job().service == nullptr) return;
    if (!is_ending()) return cut_traffic();
    if (!job().service->run_while_ending([](void* /*none*/) { cut_traffic(); }, nullptr))
        leave_step();
}

}  // namespace peerscope::shim
