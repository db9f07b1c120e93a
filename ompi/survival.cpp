#include "ompi/survival.h"

#include <dlfcn.h>

#include "common/collector/collector_link.h"
#include "common/collector/usage_watch.h"
#include "common/format/run_folder.h"
#include "ompi/modex.h"
#include "ompi/openmpi.h"
#include "ompi/parameters.h"
#include "ompi/site.h"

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

Text collector_program() {
    if (is_set(parameters.collector)) return Text(parameters.collector);
#ifdef PEERSCOPE_IN_TREE
    return std::move(Text(opal_install_dirs.libdir).append("/peerscope/peerscope-collector"));
#else
    Dl_info library{};
    dladdr(&memory, &library);
    const char* slash = is_set(library.dli_fname) ? std::strrchr(library.dli_fname, '/') : nullptr;
    Text path;
    if (slash == nullptr) return path;
    path.append(library.dli_fname, static_cast<std::size_t>(slash - library.dli_fname));
    return std::move(path.append("/peerscope-collector"));
#endif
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
    if (memory == nullptr || snapshot_interval() == 0) return;
    memory->header().finished = false;
    const Text place = results.is_spooled() ? spool_job_file() : Text(results.job_folder());
    const bool joined = collector->join(
        {place.c_str(), snapshot_interval(), collector_program().c_str(), results.is_spooled()},
        *memory);
    if (joined) watch_for_abort(on_abort);
}

UsageLog usage_seen_by_collector() {
    return memory == nullptr ? UsageLog{} : read_usage_log(memory->file());
}

void leave_collector(bool stored) {
    if (memory == nullptr) return;
    memory->header().finished = stored;
    collector->leave();
}

}  // namespace peerscope
