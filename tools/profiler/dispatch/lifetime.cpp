#include "tools/profiler/dispatch/lifetime.h"

#include <unistd.h>

#include "tools/profiler/dispatch/gates.h"
#include "tools/profiler/dispatch/without_mpi.h"
#include "tools/profiler/listeners/call_log/call_log.h"
#include "tools/profiler/listeners/call_sites/call_sites.h"
#include "tools/profiler/listeners/critical_path/critical_path.h"
#include "tools/profiler/listeners/heat_maps/heat_maps.h"
#include "tools/profiler/listeners/lifecycle/mpi_files.h"
#include "tools/profiler/listeners/lifecycle/timing.h"
#include "tools/profiler/listeners/listeners.h"
#include "tools/profiler/listeners/marks.h"
#include "tools/profiler/listeners/phase_every/phase_every.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/listeners/profile/profile.h"
#include "tools/profiler/listeners/trace/trace.h"
#include "tools/profiler/mpi/agreement.h"
#include "tools/profiler/mpi/communicators.h"
#include "tools/profiler/mpi/components.h"
#include "tools/profiler/mpi/model_lock.h"
#include "tools/profiler/process/settings.h"
#include "tools/profiler/process/shared.h"

namespace peerscope::shim {
namespace {

// Each returns its listener, or null if the settings do not ask for it.
constexpr std::array makers{
    // First, so that it ends last: the other listeners count the call in the old phase.
    make_phase_every, make_profile,   make_call_sites,    make_call_log, make_timing,
    make_mpi_files,   make_heat_maps, make_critical_path, make_trace,
};
static_assert(makers.size() <= most_handlers);

// At exit and in MPI_Abort, each listener is a step of its own: one that is left loses only its
// part.
template <typename Step>
bool run_step(bool is_sudden, Step step) {
    if (is_sudden) return run_while_ending(step);
    step();
    return true;
}

void announce_end(Event what) {
    const Nanoseconds when = monotonic_clock();
    for (Listener* listener : listeners()) {
        run_while_ending([&] { listener->mark({what, when, when, nullptr}); });
    }
}

void add_model_caveats() {
    if (!ran_out_of_counts) return;
    add_caveat(
        "MPI_Comm_create_group and MPI_Intercomm_create joined too many different sets of ranks "
        "to count. The trace and the critical path may confuse later communicators that have the "
        "same members, or miss their messages.");
}

void save(bool is_sudden, bool is_whole) {
    Record* record = nullptr;
    run_step(is_sudden, [&] { record = create<Record>(); });
    if (record == nullptr) return;
    for (Listener* listener : listeners()) {
        is_whole = run_step(is_sudden, [&] { listener->save(*record); }) && is_whole;
    }
    is_whole = run_step(is_sudden, add_model_caveats) && is_whole;
    is_whole = run_step(is_sudden, [&] { save_caveats(*record); }) && is_whole;
    run_step(is_sudden, [&] {
        if (!is_whole) {
            record->add_fact("caveat",
                             "The process was ended from a signal handler while the profiler was "
                             "busy, so some of its times or its last phase are missing.");
        }
        record->store();
        destroy(record);
    });
}

// True for the one thread that ends the recording.
bool end_recording(Routine routine) {
    Stage expected = Stage::running;
    if (getpid() != job().process || !stage.compare_exchange_strong(expected, Stage::finalizing)) {
        return false;
    }
    share_ending(routine);
    return true;
}

void close_phases() {
    note_unfinished_marks();
    stop_phases();
}

// This runs after the application's own exit handlers, but another library's destructor may still
// call MPI_Finalize. So recording goes on, and a later record then replaces this one.
[[gnu::destructor]] void at_exit() {
    if (stage == Stage::before) run_while_ending(end_without_mpi);
    if (getpid() != job().process) return;
    if (stage == Stage::running) save(true, true);
    if (stage >= Stage::running) announce_end(Event::exit);
}

void before_abort() {
    if (!end_recording(Routine::Abort)) return;
    run_while_ending(close_gates);
    save(true, run_while_ending(close_phases));
    announce_end(Event::abort);
}

void before_init() {
    Stage expected = Stage::before;
    if (!stage.compare_exchange_strong(expected, Stage::starting)) return;
    begin_step(monotonic_clock());
    check_setting_names();
    bool monotonic = false;
    for (const auto make : makers) {
        Listener* listener = make();
        if (listener == nullptr || !listeners().push_back(listener)) continue;
        monotonic = monotonic || listener->needs_monotonic_clock();
        if (const char* line = listener->feature()) offer_feature(line);
    }
    choose_clock(monotonic);
}

void after_init() {
    if (stage != Stage::starting) return;
    int thread_level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&thread_level);
    threads_call_mpi = thread_level == MPI_THREAD_MULTIPLE;
    examine_abi();
    the_job.process = getpid();
    PMPI_Comm_rank(MPI_COMM_WORLD, &the_job.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &the_job.ranks);
    the_job.started = wall_clock();
    connect_to_components(the_job);
    find_next_ahead(Routine::Abort);
    share_routines();
    own_thread();
    listeners().erase_if([](Listener* listener) { return !listener->start(); });
    prepare_gates();
    end_init();
    if (job().service != nullptr) job().service->start_times();
}

void before_finalize() {
    const Ticks when = now();
    const Nanoseconds began = monotonic_clock();
    if (!end_recording(Routine::Finalize)) return;
    if (job().service != nullptr) job().service->stop_times();
    close_gates();
    close_phases();
    begin_step(began);
    for (Listener* listener : listeners()) listener->stop(when);
    save(false, true);
    stop_communicators();
}

bool starts_mpi(Routine routine) {
    return routine == Routine::Init || routine == Routine::Init_thread;
}

}  // namespace

void before_control_call(const Arguments& call) {
    const Routine routine = call.info().base;
    // MPI_T reads the MCA parameters too, and may do so first.
    if (starts_mpi(routine) || routine == Routine::T_init_thread) prepare_environment();
    if (starts_mpi(routine)) before_init();
    if (routine == Routine::Session_init && stage == Stage::before) {
        say_once(
            "the profiler measures from MPI_Init to MPI_Finalize, and misses MPI sessions "
            "outside.");
    }
    if (routine == Routine::Finalize) before_finalize();
    if (routine == Routine::Abort) before_abort();
    if (routine == Routine::Pcontrol && call.integer(Role::level) == 1) set_recording(true);
}

void after_control_call(const Arguments& call, int error) {
    const Routine routine = call.info().base;
    if (starts_mpi(routine) && error == MPI_SUCCESS) after_init();
    Stage expected = Stage::finalizing;
    if (routine == Routine::Finalize && stage.compare_exchange_strong(expected, Stage::finalized)) {
        end_finalize();
    }
    if (routine == Routine::Pcontrol && call.integer(Role::level) == 0) set_recording(false);
}

}  // namespace peerscope::shim

// Compilers register even an empty destructor of a global. Beyond 32 such handlers, exit() itself
// frees memory, and hangs if a signal handler has called it from inside malloc.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" PEERSCOPE_HIDDEN int __wrap___cxa_atexit(void (* /*function*/)(void*),
                                                    void* /*argument*/, void* /*library*/) {
    return 0;
}
