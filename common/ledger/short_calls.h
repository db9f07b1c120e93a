// An estimate of the time in calls that were not timed, from a sample. docs/diagnosis.md has the
// method.
//
// The sampled calls cut the run into blocks, whose lengths are exact. There are two ways to split a
// block. Scaling up the sampled call varies little, but timing a call of 100 ns changes it by a
// quarter. Scaling up the gap after it, and taking the rest for MPI, has no such bias, but needs
// many samples. So both are kept for blocks of like density, and weighed by their errors.
#pragma once

#include <array>

#include "common/base/clock.h"

namespace peerscope {

class ShortCalls {
public:
    static constexpr Nanoseconds unmeasured = INT64_MIN;

    struct Block {
        Nanoseconds length;     // without what was timed
        std::int32_t calls;     // each with the gap after it
        Nanoseconds first_gap;  // the application's part of it, or `unmeasured`
        Nanoseconds in_calls;   // by scaling up the sampled call
    };

    void add(const Block& block);
    [[nodiscard]] Nanoseconds total() const;

private:
    struct Sums {
        double length;
        double in_calls;
        double in_gaps;
        double in_tiny_gaps;
        double gap_squares;
        double heaviest;  // the most that one sampled gap could have added
    };

    // By the time for each call: under 250 ns, under 1 µs, and so on to 16 µs.
    std::array<Sums, 4> by_density_{};
    Nanoseconds sparse_ = 0;
};

}  // namespace peerscope
