// The ledger's reading side: totals and phases.
#include "common/ledger/ledger.h"
#include "common/ledger/shared_memory.h"

namespace peerscope {

Snapshot Ledger::read_live() {
    if (memory_ran_out.load(std::memory_order_relaxed)) {
        caveats_.number_of("Memory ran out while counting, so some counts are too low.");
    }
    Snapshot snapshot;
    for (const Chunk& chunk : live_.chunks()) snapshot.read(chunk);
    snapshot.sort();
    return snapshot;
}

Snapshot Ledger::totals() {
    const Lock lock(mutex_);
    return read_live();
}

Snapshot Ledger::cut(Cursor cursor, const char* phase) {
    const Change change(*this);
    Snapshot snapshot = read_live();
    const Layer phase_layer = phase == nullptr ? 0 : phases_.number_of(phase);
    for (TrafficCounter& counter : snapshot.counters) {
        Account& account = account_of(counter.communicator);
        Amount* at_last_cut = settled(account, static_cast<Layer>(cursor), counter.subject);
        const Amount before =
            at_last_cut == nullptr ? counter.amount : std::exchange(*at_last_cut, counter.amount);
        counter.amount = {counter.amount.messages - before.messages,
                          counter.amount.bytes - before.bytes};
        if (phase_layer == 0 || counter.amount.empty()) continue;
        if (Amount* in_phase = settled(account, phase_layer, counter.subject)) {
            in_phase->add(counter.amount);
        }
    }
    snapshot.counters.erase_if(
        [](const TrafficCounter& counter) { return counter.amount.empty(); });
    return snapshot;
}

Snapshot Ledger::take_phases() {
    const Change change(*this);
    Snapshot snapshot = read_live();
    for (const Chunk& chunk : history_.chunks()) snapshot.read(chunk);
    snapshot.counters.erase_if(
        [](const TrafficCounter& counter) { return counter.layer < first_phase_layer; });
    snapshot.sort();
    for (const TrafficCounter& counter : snapshot.counters) {
        Account& account = account_of(counter.communicator);
        const Account::SettledKey key{counter.layer, counter.subject};
        history_.remove(*account.settled_.find(key));
        account.settled_.erase(key);
    }
    phase_counters_ -= snapshot.counters.size();
    phases_.clear();
    if (shared_ != nullptr) ++shared_->header().phase_batch;
    return snapshot;
}

std::size_t Ledger::stored_phase_counters() {
    const Lock lock(mutex_);
    return phase_counters_;
}

}  // namespace peerscope
