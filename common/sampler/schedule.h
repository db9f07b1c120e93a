// When to take samples. The moments are random, so that no pattern in the application keeps in step
// with them. Ranks do not share them: the first to be interrupted would make the others wait in
// MPI just as they are looked at.
#pragma once

#include <algorithm>
#include <utility>

#include "common/base/clock.h"
#include "common/base/hash.h"

namespace peerscope {

class Schedule {
public:
    // Up to this age the period is the shortest. It then grows with the age, which keeps the error
    // of any share near one point.
    static constexpr Nanoseconds young = 2'000'000'000;

    explicit Schedule(std::uint64_t seed) : random_(seed) {}

    // Whether a sample found something else than the one before. While samples mostly agree, fewer
    // give the same error. The period changes only now and then, or it would favour some samples.
    void note(bool has_changed) {
        constexpr int samples_per_step = 32;
        changes_ += has_changed ? 1 : 0;
        if (++samples_ % samples_per_step != 0) return;
        const double weight =
            std::max(1.0 * samples_per_step / static_cast<double>(samples_), 0.25);
        share_ += weight * (1.0 * std::exchange(changes_, 0) / samples_per_step - share_);
        calm_ = std::clamp(0.6 / (share_ + 1e-9) - 0.7, 1.0, 5.0);
    }

    // `crowd` stretches the period.
    Nanoseconds next_gap(Nanoseconds age, int crowd) {
        constexpr double shortest = 1.1e6;
        constexpr double longest = 200e6;
        const double aged = std::max(static_cast<double>(age) / young, 1.0);
        const auto period =
            static_cast<Nanoseconds>(std::min(shortest * aged * calm_, longest)) * crowd;
        random_ = hash_word(random_);
        return period / 2 + static_cast<Nanoseconds>(random_ >> 1U) % period;
    }

private:
    std::uint64_t random_;
    std::uint64_t samples_ = 0;
    int changes_ = 0;   // in this step
    double share_ = 0;  // of changes among recent samples
    double calm_ = 1;
};

}  // namespace peerscope
