#include "ompi/known_walks.h"

namespace peerscope {

void KnownWalks::remember(Site site, const Frames& frames, const Caller& answer) {
    auto* record = create<Record>();
    if (record == nullptr) return;
    for (std::size_t index = 0; index < frames.count; ++index) {
        record->steps[index].offset = frames.list[index].sp - frames.list[0].sp;
        record->steps[index].address = frames.list[index].address();
    }
    record->steps[frames.count].answer = answer;

    const Lock lock(mutex_);
    const Step* rest = record->steps.data();
    std::atomic<const Step*>* link = &starts_[site % starts_.size()];
    while (const Step* step = link->load()) {
        for (; step->address == rest->address; ++step, ++rest) {
            if (step->address == 0) return destroy(record);  // another thread was first
        }
        link = &step->otherwise;
    }
    record->older = std::exchange(newest_, record);
    link->store(rest);
}

void KnownWalks::forget() {
    for (auto& start : starts_) start = nullptr;
    while (newest_ != nullptr) destroy(std::exchange(newest_, newest_->older));
}

}  // namespace peerscope
