#include "ompi/results.h"
#include "ompi/bindings.h"

#include <dlfcn.h>

#include <cinttypes>
#include <cstdio>

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "common/format/snapshot_writer.h"
#include "ompi/openmpi.h"
#include "ompi/parameters.h"
#include "ompi/site.h"

namespace peerscope {
namespace {

// With these a reader can tell why times are missing.
void add_profiler_facts(Text& facts) {
    add_fact(facts, "asked", parameters.asked);
    const bool loaded = dlsym(RTLD_DEFAULT, "peerscope_profiler_mark") != nullptr;
    add_fact(facts, "profiler", loaded ? "loaded" : "absent");
    const char* preload = std::getenv("LD_PRELOAD");
    if (!loaded && preload != nullptr) add_fact(facts, "preload", preload);
}

// Through stdio, so that it follows what the application has printed.
void print(const Text& text, std::FILE* stream) {
    static_cast<void>(std::fwrite(text.c_str(), 1, text.size(), stream));
    static_cast<void>(std::fflush(stream));
}

}  // namespace

Results::Results()
    : origin_{static_cast<WorldRank>(ompi_proc_local()->super.proc_name.vpid),
              ompi_proc_world_size(), wall_clock()},
      internal_(parameters.enable == together ? Internal::with_user : Internal::apart),
      output_(parameters.enable == off ? no_output : parameters.enable_output),
      is_spooled_(goes_to_spool()) {
    if (is_set(parameters.filename)) prefix_.append(parameters.filename);
    if (is_set(parameters.run_folder)) {
        run_folder_.append(parameters.run_folder);
        job_folder_ = job_folder_in(parameters.run_folder);
    }
    if (is_set(opal_process_info.job_session_dir)) {
        meeting_folder_.append(opal_process_info.job_session_dir);
    }
    add_fact(facts_, "node", host_name().c_str());
    if (std::getenv("OMPI_PARENT_PORT") != nullptr) {
        // The low half of a job id numbers the jobs of one mpirun from 1.
        job_suffix_.format(".job%u", ompi_proc_local()->super.proc_name.jobid & 0xffffU);
        add_fact(facts_, "spawned", "1");
    }
    add_fact(facts_, "interval", Text().format("%" PRId64, snapshot_interval()).c_str());
    if (is_set(parameters.asked)) add_profiler_facts(facts_);
    if (bindings()[0].has_standard_abi) add_fact(facts_, "abi", "standard");
    if (origin_.rank == 0) {
        add_command_line(facts_);
        add_fact(facts_, "program", executable_path().c_str());
        // Not from the password database, which may be a server that does not answer.
        for (const char* variable : {"LOGNAME", "USER"}) {
            if (is_set(std::getenv(variable))) add_fact(facts_, "user", std::getenv(variable));
        }
        Text version;
        version.format("%d.%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
        add_fact(facts_, "openmpi", version.c_str());
    }
}

bool Results::store(const Text& frames) const {
    const int error = append_to_node_file(job_folder_.c_str(), frames);
    if (error != 0 && first_to_say(meeting_folder_.c_str(), job_folder_.c_str())) {
        say("cannot write to %s: %s. The job continues; choose another folder with -o or "
            "pml_monitoring_run_folder.",
            run_folder_.c_str(), std::strerror(error));
    }
    return error == 0;
}

bool Results::store_totals(const Snapshot& totals, SnapshotType type, const Extras& extras) const {
    return !job_folder_.empty() && store(encode_totals(totals, type, origin_, facts_, extras));
}

Text Results::store_phases(const Snapshot& phases, bool& is_lost) {
    if (job_folder_.empty()) return {};
    Text frames = encode_phases(phases, origin_, with_phase_batch(facts_, phase_batch_++));
    is_lost = !frames.empty() && !store(frames);
    return frames;
}

void Results::mark_finished() const {
    if (job_folder_.empty()) return;
    make_empty_file(Text().format("%s/rank-%d.finished", job_folder(), origin_.rank).c_str(), 0666);
}

void Results::write_prof(const Snapshot& snapshot, const char* prefix) const {
    Text path;
    path.format("%s%s.%d.prof", prefix, job_suffix_.c_str(), origin_.rank);
    const int error = write_file(path.c_str(), format_prof(snapshot, origin_.rank, internal_));
    if (error != 0 && first_to_say(meeting_folder_.c_str(), prefix)) {
        say("cannot write %s: %s. The job continues; choose another name for the .prof files.",
            path.c_str(), std::strerror(error));
    }
}

void Results::write_final_prof(const Snapshot& totals) const {
    if (output_ == to_stdout || output_ == to_stderr) {
        print(format_prof(totals, origin_.rank, internal_), output_ == to_stdout ? stdout : stderr);
    } else if (output_ >= to_files && !prefix_.empty()) {
        write_prof(totals, prefix_.c_str());
    }
}

}  // namespace peerscope
