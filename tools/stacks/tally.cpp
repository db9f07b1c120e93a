#include "tools/stacks/tally.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace peerscope {

void Tally::add(StackId stack, std::uint8_t state, Nanoseconds time, Nanoseconds age) {
    covered_ = std::max(covered_, age);
    for (; covered_ / slices >= slice_; slice_ *= 2) {
        for (Entry& entry : entries_) entry.slice /= 2;
    }
    const auto weight = static_cast<double>(time);
    const auto slice = static_cast<std::uint8_t>(std::max<Nanoseconds>(age, 0) / slice_);
    entries_.push_back({weight, stack, slice, state});
    variance_ += weight * weight;
}

// By the innermost address, which keeps each function and each library together.
void Tally::merge(const StackTree& tree) {
    const auto key = [&](const Entry& entry) {
        return std::tuple(entry.state, tree[entry.stack].at, entry.stack, entry.slice);
    };
    std::sort(entries_.begin(), entries_.end(),
              [&](const Entry& one, const Entry& other) { return key(one) < key(other); });
    std::size_t kept = 0;
    for (const Entry& entry : entries_) {
        if (kept > 0 && key(entries_[kept - 1]) == key(entry)) {
            entries_[kept - 1].time += entry.time;
        } else {
            entries_[kept++] = entry;
        }
    }
    entries_.resize(kept);
}

double Tally::threshold_for(std::size_t most) const {
    std::vector<double> times(entries_.size());
    std::transform(entries_.begin(), entries_.end(), times.begin(),
                   [](const Entry& entry) { return entry.time; });
    std::sort(times.begin(), times.end());
    double light = std::accumulate(times.begin(), times.end(), 0.0);
    for (; most > 1 && times.back() * static_cast<double>(most) > light; --most) {
        light -= times.back();
        times.pop_back();
    }
    return light / static_cast<double>(most);
}

void Tally::thin(std::size_t most, const StackTree& tree) {
    merge(tree);
    if (entries_.size() <= most) return;
    const double threshold = threshold_for(most);
    const std::uint64_t random = hash_bytes(&variance_, sizeof variance_, covered_);
    double owed = threshold * std::ldexp(static_cast<double>(random), -64);
    std::size_t kept = 0;
    for (Entry entry : entries_) {
        if (entry.time < threshold) {
            variance_ += entry.time * (threshold - entry.time);
            owed += entry.time;
            if (owed < threshold) continue;
            owed -= entry.time = threshold;
        }
        entries_[kept++] = entry;
    }
    entries_.resize(kept);
}

Nanoseconds Tally::error() const { return static_cast<Nanoseconds>(std::sqrt(variance_)); }

}  // namespace peerscope
