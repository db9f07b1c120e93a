#include "ompi/survival.h"

#include "common/collector/collector_link.h"
#include "common/collector/usage_watch.h"
#include "common/format/run_folder.h"
#include "ompi/modex.h"
#include "ompi/openmpi.h"
#include "ompi/parameters.h"
#include "ompi/site.h"
#include "ompi/site_setting.h"

namespace peerscope {
namespace {

// Never destroyed, like the ledger.
SharedMemory* memory = nullptr;
CollectorLink* collector = nullptr;

void in_forked_child() {
    memory->make_private();
    collector->drop();
}

void on_abort(bool aborting) {
    memory->header().aborting = aborting;
    // srun answers with SIGKILL for the whole step, collector and all.
    if (aborting && was_launched_by_srun()) collector->leave();
}

}  // namespace

Ledger* create_ledger(const Results& results) {
    const bool is_stored = results.job_folder() != nullptr || results.is_spooled();
    if (!is_stored || snapshot_interval() == 0) return create<Ledger>();
    memory = create<SharedMemory>();
    collector = create<CollectorLink>();
    if (memory == nullptr || collector == nullptr || !memory->open(results.origin())) {
        destroy(std::exchange(memory, nullptr));
        return create<Ledger>();
    }
    pthread_atfork(nullptr, nullptr, in_forked_child);
    auto* ledger = create<Ledger>(memory);
    const Text& facts = results.facts();
    if (ledger != nullptr) ledger->add_state(StateKind::facts, facts.c_str(), facts.size());
    return ledger;
}

void join_collector(const Results& results) {
    if (memory == nullptr && results.is_spooled()) {
        say_why_unrecorded(parameters.spool, parameters.collector, "no-shared-memory");
    }
    if (memory == nullptr || snapshot_interval() == 0) return;
    memory->header().finished = memory->header().stored = false;
    const Text place = results.is_spooled() ? spool_job_file() : Text(results.job_folder());
    if (place.empty()) return;
    const bool joined =
        collector->join({place.c_str(), snapshot_interval(),
                         collector_program(parameters.collector).c_str(), results.is_spooled()},
                        *memory);
    if (joined) watch_for_abort(on_abort);
}

bool has_started_collector() { return collector != nullptr && collector->has_started_it(); }

UsageLog usage_seen_by_collector() {
    return memory == nullptr ? UsageLog{} : read_usage_log(memory->file());
}

void leave_collector(bool stored) {
    if (memory == nullptr) return;
    memory->header().stored = stored;
    memory->header().finished = true;
    collector->leave();
}

}  // namespace peerscope
