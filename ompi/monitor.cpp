#include "ompi/monitor.h"

#include "common/format/snapshot_writer.h"
#include "ompi/caller.h"
#include "ompi/compatibility.h"
#include "ompi/gather.h"
#include "ompi/monitored_comm.h"
#include "ompi/parameters.h"
#include "ompi/rank_time.h"
#include "ompi/results.h"
#include "ompi/site.h"
#include "ompi/survival.h"
#include "ompi/thread.h"

namespace peerscope {
namespace {

// Phases wait in memory, where repeats add up, until they take about 4 MB.
constexpr std::size_t most_phase_counters = std::size_t{1} << 16U;

// Never destroyed: threads and exit handlers may still call MPI while statics are torn down.
Ledger* the_ledger = nullptr;
Results* results = nullptr;
std::atomic<bool> running{false};
std::atomic<bool> awaits_spool_name{false};
std::atomic<bool> final_prof_cancelled{false};
Mutex phases_mutex;  // the ledger and the results must number the batches alike

Text store_phases() {
    const Lock lock(phases_mutex);
    bool is_lost = false;
    Text frames = results->store_phases(ledger().take_phases(), is_lost);
    if (is_lost) {
        ledger().add_caveat("Some phases could not be stored. Their traffic is in the totals.");
    }
    return frames;
}

void store_phases_if_due() {
    if (running && ledger().stored_phase_counters() <= most_phase_counters) return;
    refresh_names();
    store_phases();
}

Extras time_of_rank(const Snapshot& totals) {
    Extras extras;
    add_time(extras, time_state(), usage_seen_by_collector(), totals);
    return extras;
}

Text last_frames() {
    note_abandoned_calls();
    refresh_names();
    Text frames = store_phases();
    const Snapshot counts = ledger().totals();
    const Text totals = encode_totals(counts, SnapshotType::final, results->origin(),
                                      results->facts(), time_of_rank(counts));
    return std::move(frames.append(totals.c_str(), totals.size()));
}

}  // namespace

Ledger& ledger() { return *the_ledger; }

bool is_monitoring() { return running; }

bool start_monitor() {
    if (ompi_proc_local()->super.proc_name.vpid == 0 && results == nullptr) report_bad_parameters();
    if (parameters.enable == off && !goes_to_spool()) return false;
    if (!check_bindings()) return false;
    if (results == nullptr) results = create<Results>();
    if (results != nullptr && the_ledger == nullptr) the_ledger = create_ledger(*results);
    if (the_ledger == nullptr) {
        destroy(std::exchange(results, nullptr));
        return false;
    }
    ledger().share_node_with(opal_process_info.num_local_peers);
    start_identifying_callers();
    running = true;
    // One rank for each node finds out now, not hours later, whether the folder can be written.
    if (opal_process_info.my_local_rank == 0 &&
        results->store_totals(ledger().totals(), SnapshotType::running)) {
        offer_to_gather(*results);
    }
    start_timing();
    awaits_spool_name = results->is_spooled();
    awaits_spool_name ? propose_spool_name() : join_collector(*results);
    return true;
}

void after_exchange() {
    if (awaits_spool_name.exchange(false)) join_collector(*results);
}

void after_world_init() {
    if (!running) return;
    after_exchange();
    refresh_names();
    prepare_to_gather(*results, last_frames);
    note_set_up();
    restart_timing();
}

void finish_monitor() {
    finish_timing();
    stop_gathering();
    note_abandoned_calls();
    stop_monitoring_all();
    store_phases();
    const Snapshot totals = ledger().totals();
    const bool stored = results->store_totals(totals, SnapshotType::final, time_of_rank(totals));
    if (!stored) results->mark_finished();
    leave_collector(stored);
    if (!final_prof_cancelled) results->write_final_prof(totals);
    running = false;
}

void flush_phase(const char* name) {
    if (results == nullptr || parameters.enable == off) return;
    if (name == nullptr) name = results->prefix();
    if (!is_set(name)) return;
    refresh_names();
    const Snapshot traffic = ledger().flush(name);
    store_phases_if_due();
    results->write_prof(traffic, name);
}

void cancel_final_prof() { final_prof_cancelled = true; }

void cut_profiler_phase(const char* name, Recording recording) {
    ledger().cut(name, recording, this_thread.recorder);
    store_phases_if_due();
}

const char* job_folder() { return results == nullptr ? nullptr : results->job_folder(); }

}  // namespace peerscope
