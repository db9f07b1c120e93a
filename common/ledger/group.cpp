#include "common/ledger/group.h"

#include "common/base/hash.h"

namespace peerscope {

WorldRank Group::operator[](int position) const {
    const Run* after = std::upper_bound(
        begin(), end(), position, [](int wanted, const Run& run) { return wanted < run.position; });
    const Run& run = after[-1];
    return run.first + (position - run.position) * run.stride;
}

void GroupBuilder::add(WorldRank member) {
    const std::int32_t position = size_++;
    if (!runs_.empty() && (runs_.back().first == foreign) == (member == foreign)) {
        Run& run = runs_.back();
        if (run.count == 1) run.stride = member - run.first;
        if (member == run.first + std::int64_t{run.count} * run.stride) {
            ++run.count;
            return;
        }
    }
    whole_ = runs_.push_back({no_group, member, 1, 0, position}) && whole_;
}

Group GroupBuilder::finish() {
    if (!whole_) return {};
    const GroupId id = hash_bytes(runs_.data(), runs_.size() * sizeof(Run)) | 1U;
    for (Run& run : runs_) run.group = id;
    return {runs_.data(), runs_.size()};
}

}  // namespace peerscope
