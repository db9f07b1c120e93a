// The ledger's reading side: totals and phases.
#include "common/ledger/ledger.h"
#include "common/ledger/shared_memory.h"

namespace peerscope {

Snapshot Ledger::read_live() {
    if (memory_ran_out.load(std::memory_order_relaxed)) {
        caveats_.number_of("Memory ran out while counting, so some counts are too low.");
    }
    if (changes_.came_late()) {
        caveats_.number_of(
            "A thread made a collective call just as another ended a phase, so the call may count "
            "in a later phase or in none. The totals are exact.");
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

Snapshot Ledger::flush(const char* phase) {
    const Change change(*this);
    Snapshot snapshot = read_live();
    const Layer phase_layer = phase == nullptr ? 0 : phases_.number_of(phase);
    for (TrafficCounter& counter : snapshot.counters) {
        Account& account = account_of(counter.communicator);
        Counter* flushed = settled(account, flushed_layer, counter.subject);
        counter.amount = counter.amount.since(
            flushed == nullptr ? counter.amount : std::exchange(flushed->amount, counter.amount));
        if (phase_layer != 0) add(account, phase_layer, counter.subject, {counter.amount, {}});
    }
    snapshot.counters.erase_if(
        [](const TrafficCounter& counter) { return counter.amount.empty(); });
    return snapshot;
}

void Ledger::cut(const char* phase, Recording recording, const Recorder* own) {
    const Change change(*this);
    const Layer phase_layer = phase == nullptr ? 0 : phases_.number_of(phase);
    const bool alone = recorders_.size() - idle_recorders_.size() == (own == nullptr ? 0 : 1);
    changes_.look(own, alone, [&](CommunicatorId id, Subject subject, Amount amount) {
        if (phase_layer != 0) add(account_of(id), phase_layer, subject, {amount, {}});
        if (recording == Recording::off && id != no_communicator) {
            add(account_of(id), unrecorded_layer, subject, {amount, {}});
        }
    });
}

Snapshot Ledger::recorded() {
    const Lock lock(mutex_);
    Snapshot snapshot = read_live();
    for (const Chunk& chunk : history_.chunks()) snapshot.read(chunk);
    for (TrafficCounter& counter : snapshot.counters) {
        if (counter.layer != unrecorded_layer) continue;
        // It wraps round, so that sort() takes it from the totals as it sums.
        counter.amount = Amount{}.since(counter.amount);
        counter.layer = totals_layer;
    }
    snapshot.sort();
    snapshot.counters.erase_if([](const TrafficCounter& counter) {
        return counter.layer != totals_layer || counter.communicator == no_communicator ||
               counter.amount.empty();
    });
    return snapshot;
}

Snapshot Ledger::take_phases() {
    const Change change(*this);
    Snapshot snapshot = read_live();
    for (const Chunk& chunk : history_.chunks()) snapshot.read(chunk);
    snapshot.counters.erase_if(
        [](const TrafficCounter& counter) { return counter.layer < first_phase_layer; });
    snapshot.sort();
    for (const Chunk& chunk : history_.chunks()) {
        for_each_block(chunk, [this](BlockType type, const void* block) {
            auto* counter = static_cast<Counter*>(const_cast<void*>(block));
            if (type != BlockType::counter || counter->layer < first_phase_layer) return;
            account_of(counter->communicator).settled_.erase({counter->layer, counter->subject});
            remove(counter);
        });
    }
    phases_.clear();
    if (shared_ != nullptr) ++shared_->header().phase_batch;
    return snapshot;
}

std::size_t Ledger::stored_phase_counters() {
    const Lock lock(mutex_);
    return phase_counters_;
}

}  // namespace peerscope
