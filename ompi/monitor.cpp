#include "ompi/monitor.h"

#include "ompi/caller.h"
#include "ompi/parameters.h"
#include "ompi/results.h"
#include "ompi/watch.h"

namespace peerscope {
namespace {

// Phases wait in memory, where repeats add up, until they take about 4 MB.
constexpr std::size_t most_phase_tallies = std::size_t{1} << 16U;

// Never destroyed: threads and exit handlers may still call MPI while statics are torn down.
Ledger* the_ledger = nullptr;
Results* results = nullptr;
std::atomic<bool> running{false};
std::atomic<bool> final_prof_cancelled{false};

Snapshot cut(Cursor cursor, const char* phase) {
    refresh_names();
    Snapshot traffic = ledger().cut(cursor, phase);
    if (!running || ledger().stored_phase_tallies() > most_phase_tallies) {
        results->store_phases(ledger().take_phases());
    }
    return traffic;
}

}  // namespace

Ledger& ledger() { return *the_ledger; }

bool is_monitoring() { return running; }

bool start_monitor() {
    if (ompi_proc_local()->super.proc_name.vpid == 0 && results == nullptr) report_bad_parameters();
    if (parameters.enable == off) return false;
    if (the_ledger == nullptr) the_ledger = create<Ledger>();
    if (the_ledger != nullptr && results == nullptr) results = create<Results>();
    if (results == nullptr) return false;
    start_identifying_callers();
    running = true;
    // One rank for each node finds out now, not hours later, whether the folder can be written.
    if (opal_process_info.my_local_rank == 0) {
        results->store_totals(ledger().totals(), FrameType::running);
    }
    return true;
}

void finish_monitor() {
    stop_watching_all();
    const Snapshot totals = ledger().totals();
    results->store_phases(ledger().take_phases());
    results->store_totals(totals, FrameType::final);
    if (!final_prof_cancelled) results->write_final_prof(totals);
    running = false;
}

void flush_phase(const char* name) {
    if (results == nullptr) return;
    if (name == nullptr) name = results->prefix();
    if (is_set(name)) results->write_prof(cut(Cursor::flush, name), name);
}

void cancel_final_prof() { final_prof_cancelled = true; }

void cut_profiler_phase(const char* name) { cut(Cursor::profiler, name); }

const char* job_folder() { return results == nullptr ? nullptr : results->job_folder(); }

}  // namespace peerscope
