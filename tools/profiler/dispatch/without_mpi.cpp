#include "tools/profiler/dispatch/without_mpi.h"

#include <dlfcn.h>
#include <unistd.h>

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "common/format/run_folder.h"
#include "tools/profiler/listeners/critical_path/critical_path.h"
#include "tools/profiler/listeners/critical_path/openmp/tool.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/listeners/profile/profile.h"
#include "tools/profiler/process/job.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

struct Measurement {
    bool is_decided = false;
    Vector<Listener*> listeners;  // empty unless it has begun
    PhaseId phase = stopped_phase;
    Text folder;
    Text facts;
    bool lacks_features = false;
    decltype(&MPI_Initialized) mpi_has_started = nullptr;
};

Mutex mutex;  // taken after the phases'
Immortal<Measurement> measurement;
pid_t loaded_in = 0;
Nanoseconds loaded_at = 0;

// Null for a rank and whatever a rank starts, which would write into the folder of that job.
const char* own_run_folder() {
    const char* folder = std::getenv("OMPI_MCA_pml_monitoring_run_folder");
    return folder == nullptr || folder[0] == '\0' || was_launched() ? nullptr : folder;
}

void enter(PhaseId phase, Nanoseconds when) {
    measurement->phase = phase;
    for (Listener* listener : measurement->listeners) listener->phase_changed(phase, when);
}

// As late as possible, since shells and all other processes of a job load the shim too.
void begin_once() {
    if (std::exchange(measurement->is_decided, true) || stage != Stage::before) return;
    const char* run_folder = own_run_folder();
    if (run_folder == nullptr || !wants_critical_path()) return;
    measurement->folder = job_folder_in(run_folder);
    add_fact(measurement->facts, "without_mpi", "1");
    add_fact(measurement->facts, "node", host_name().c_str());
    add_command_line(measurement->facts);
    measurement->lacks_features = is_on(Option::trace) || is_on(Option::timing);
    measurement->mpi_has_started =
        reinterpret_cast<decltype(&MPI_Initialized)>(dlsym(RTLD_DEFAULT, "PMPI_Initialized"));
    dlerror();  // our miss is not the application's error
    for (Listener* listener : {make_profile(), start_critical_path_without_mpi(loaded_at)}) {
        if (listener != nullptr) measurement->listeners.push_back(listener);
    }
    enter(is_on(Option::start_stopped) ? stopped_phase : outside_phases, loaded_at);
}

void on_openmp_start() {
    if (getpid() != loaded_in) return;
    const Lock lock(mutex);
    begin_once();
}

void on_mark(PhaseId phase) {
    if (getpid() != loaded_in) return;
    const Lock lock(mutex);
    begin_once();
    if (phase != measurement->phase) enter(phase, monotonic_clock());
}

[[gnu::constructor]] void at_load() {
    loaded_in = getpid();
    loaded_at = monotonic_clock();
    if (own_run_folder() == nullptr) return;
    early_observer = on_mark;
    critical::when_openmp_starts(on_openmp_start);
}

// Behind a PMPI wrapper of the application's, or as a session, whose record has this very folder.
bool mpi_started_unseen() {
    int has_started = 0;
    if (measurement->mpi_has_started != nullptr) measurement->mpi_has_started(&has_started);
    return has_started != 0 || access(measurement->folder.c_str(), F_OK) == 0;
}

void store() {
    const Nanoseconds when = monotonic_clock();
    the_job.ranks = 1;
    the_job.started = wall_clock() - (when - loaded_at);
    the_job.folder = measurement->folder.c_str();
    if (measurement->lacks_features) {
        add_caveat("There is no trace and no timing, because the program never called MPI_Init.");
    }
    Record record;
    record.add_fact("without_mpi", "1");
    for (Listener* listener : measurement->listeners) listener->stop(when);
    for (Listener* listener : measurement->listeners) listener->save(record);
    save_caveats(record);
    record.store();

    // What the components store of a rank that has finished, and sent nothing.
    Frame totals(SnapshotType::final, {0, 1, job().started});
    totals.add(Section::facts, measurement->facts);
    append_to_node_file(job().folder, totals.finish());
}

}  // namespace

void end_without_mpi() {
    if (getpid() != loaded_in || !critical::follows_openmp() || mpi_started_unseen()) return;
    if (measurement->listeners.empty()) {
        return say_once(
            "an OpenMP program never called MPI_Init, and is not measured. To measure it alone, "
            "start it without mpirun: peerscope run --critical-path -- PROGRAM");
    }
    stop_phases();
    store();
}

}  // namespace peerscope::shim
