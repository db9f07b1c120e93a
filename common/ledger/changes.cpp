#include "common/ledger/changes.h"

namespace peerscope {

bool Changes::watch(Counter& counter, Watch::Writer writer) {
    counter.watch = create<Watch>(counter, writer);
    if (counter.watch != nullptr) wake(*counter.watch);
    return counter.watch != nullptr;
}

Amount Changes::forget(Watch& watch) {
    const Amount seen = watch.seen;
    if (watch.is_awake) {
        awake_.remove(watch);
        --awake_count_;
    } else {
        check_rested(watch);
    }
    expect(watch.sizes, watch.counter.amount.read().since(seen).messages);
    destroy(&watch);
    return seen;
}

void Changes::wake(Watch& watch) {
    if (std::exchange(watch.is_awake, true)) return;
    check_rested(watch);
    awake_.push_back(watch);
    ++awake_count_;
    watch.idle_looks = 0;
    // A counter that keeps coming back is soon left awake between its uses.
    if (watch.patience < most_patience) watch.patience *= 2;
    if (watch.route != nullptr) watch.route->wake(watch.recorder);
    watch.counter.gate = 0;
}

void Changes::rest(Watch& watch) {
    watch.is_awake = false;
    awake_.remove(watch);
    --awake_count_;
    if (watch.route != nullptr) watch.route->rest();
    if (watch.writer == Watch::Writer::gate) watch.counter.gate = Counter::resting;
}

void Changes::check_rested(const Watch& watch) {
    came_late_ = came_late_ || !watch.counter.amount.read().since(watch.seen).empty();
}

void Changes::expect(WatchedSizes* sizes, std::uint64_t messages) {
    if (sizes == nullptr || messages == 0) return;
    sizes->missing += static_cast<std::int64_t>(messages);
    if (!std::exchange(sizes->is_due, true)) due_.push_back(*sizes);
}

}  // namespace peerscope
