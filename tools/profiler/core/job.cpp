#include "tools/profiler/core/job.h"

#include <unistd.h>

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/core/agreement.h"
#include "tools/profiler/core/components.h"
#include "tools/profiler/core/fast_path.h"
#include "tools/profiler/core/listeners.h"
#include "tools/profiler/core/marks.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/core/shared.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

enum class Stage { before, starting, running, finalizing, finalized };

std::atomic<Stage> stage{Stage::before};
Job the_job;
pid_t process = 0;
Nanoseconds step_began = 0;  // of MPI_Init, and later of MPI_Finalize

// A program may read its checkpoint before it starts MPI.
Mutex early_mutex;
Immortal<Vector<LifecycleEvent>> early_events;

void tell(const LifecycleEvent& event) {
    for (Listener* listener : listeners()) listener->mark(event);
}

void tell_instant(Lifecycle what) {
    const Nanoseconds when = monotonic_clock();
    tell({what, when, when, nullptr});
}

void save() {
    Record record;
    for (Listener* listener : listeners()) listener->save(record);
    save_caveats(record);
    record.store();
}

// True for the one thread that ends the recording.
bool end_recording() {
    Stage expected = Stage::running;
    if (getpid() != process || !stage.compare_exchange_strong(expected, Stage::finalizing)) {
        return false;
    }
    forbid_fast_path();
    stop_phases();
    note_unfinished_marks();
    return true;
}

// This runs after the application's own exit handlers, but another library's destructor may still
// call MPI_Finalize. So recording goes on, and a later record then replaces this one.
[[gnu::destructor]] void at_exit() {
    if (getpid() != process) return;
    if (stage == Stage::running) save();
    if (stage >= Stage::running) tell_instant(Lifecycle::exit);
}

}  // namespace

const Job& job() { return the_job; }
bool is_running() { return stage.load(std::memory_order_acquire) == Stage::running; }

bool is_inside_mpi() {
    if (stage == Stage::starting || stage == Stage::finalizing) return true;
    return this_thread->in_use && this_thread->current.inside;
}

Muted::Muted() {
    if (the_job.service != nullptr) the_job.service->mute(true);
}

Muted::~Muted() {
    if (the_job.service != nullptr) the_job.service->mute(false);
}

MPI_Comm private_copy_of(MPI_Comm comm) {
    const Muted muted;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    if (PMPI_Comm_group(comm, &group) != MPI_SUCCESS) return MPI_COMM_NULL;
    const int error = PMPI_Comm_create(comm, group, &copy);
    PMPI_Group_free(&group);
    if (error != MPI_SUCCESS) return MPI_COMM_NULL;
    PMPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    return copy;
}

void set_aside(Ticks duration) {
    if (!is_running()) {
        step_began += TickRate().nanoseconds(duration);
        return;
    }
    for (Listener* listener : listeners()) listener->time_set_aside(duration);
}

void announce(const LifecycleEvent& event) {
    {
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
    if (getpid() == process) tell(event);
}

void before_init() {
    Stage expected = Stage::before;
    if (!stage.compare_exchange_strong(expected, Stage::starting)) return;
    step_began = monotonic_clock();
    start_tool_interface();
    check_setting_names();
    make_listeners();
    bool monotonic = false;
    for (const Listener* listener : listeners()) {
        monotonic = monotonic || listener->needs_monotonic_clock();
        if (const char* line = listener->feature()) offer_feature(line);
    }
    choose_clock(monotonic);
}

void after_init() {
    if (stage != Stage::starting) return;
    process = getpid();
    PMPI_Comm_rank(MPI_COMM_WORLD, &the_job.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &the_job.ranks);
    the_job.started = wall_clock();
    connect_to_components(the_job);
    share_routines();
    own_thread();
    start_listeners();
    {
        const Lock lock(early_mutex);
        tell({Lifecycle::init, step_began, monotonic_clock(), nullptr});
        for (const LifecycleEvent& event : *early_events) tell(event);
        start_phases();
        stage = Stage::running;
    }
    allow_fast_path();
}

void before_session() {
    if (stage != Stage::before) return;
    say_once(
        "the profiler measures from MPI_Init to MPI_Finalize, and misses MPI sessions outside.");
}

void before_finalize() {
    const Ticks when = now();
    const Nanoseconds began = monotonic_clock();
    if (!end_recording()) return;
    share_ending(Routine::Finalize);
    step_began = began;
    for (Listener* listener : listeners()) listener->stop(when);
    save();
    disconnect_from_components();
}

void after_finalize() {
    Stage expected = Stage::finalizing;
    if (!stage.compare_exchange_strong(expected, Stage::finalized)) return;
    tell({Lifecycle::finalize, step_began, monotonic_clock(), nullptr});
}

void before_abort() {
    if (!end_recording()) return;
    share_ending(Routine::Abort);
    save();
    tell_instant(Lifecycle::abort);
}

}  // namespace peerscope::shim
