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
    for (Tally& tally : snapshot.tallies) {
        Account& account = account_of(tally.communicator);
        Amount* at_last_cut = settled(account, static_cast<Layer>(cursor), tally.subject);
        const Amount before =
            at_last_cut == nullptr ? tally.amount : std::exchange(*at_last_cut, tally.amount);
        tally.amount = {tally.amount.messages - before.messages, tally.amount.bytes - before.bytes};
        if (phase_layer == 0 || tally.amount.empty()) continue;
        if (Amount* in_phase = settled(account, phase_layer, tally.subject)) {
            in_phase->add(tally.amount);
        }
    }
    snapshot.tallies.erase_if([](const Tally& tally) { return tally.amount.empty(); });
    return snapshot;
}

Snapshot Ledger::take_phases() {
    const Change change(*this);
    Snapshot snapshot = read_live();
    for (const Chunk& chunk : history_.chunks()) snapshot.read(chunk);
    snapshot.tallies.erase_if([](const Tally& tally) { return tally.layer < first_phase_layer; });
    snapshot.sort();
    for (const Tally& tally : snapshot.tallies) {
        Account& account = account_of(tally.communicator);
        const Account::SettledKey key{tally.layer, tally.subject};
        history_.remove(*account.settled_.find(key));
        account.settled_.erase(key);
    }
    phase_tallies_ -= snapshot.tallies.size();
    phases_.clear();
    if (shared_ != nullptr) ++shared_->header().phase_batch;
    return snapshot;
}

std::size_t Ledger::stored_phase_tallies() {
    const Lock lock(mutex_);
    return phase_tallies_;
}

}  // namespace peerscope
