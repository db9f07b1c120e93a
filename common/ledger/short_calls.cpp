#include "common/ledger/short_calls.h"

#include <algorithm>

namespace peerscope {
namespace {

constexpr Nanoseconds densest = 250;
// Empty gaps are negative, to cancel the cache misses in measuring others, but never real work.
constexpr Nanoseconds longest_miss = 250;
constexpr double error_of_calls = 0.25;
// The gaps overrule the calls beyond so many of their standard errors. It is high, because a sample
// that has missed the long gaps also understates its error.
constexpr double certain = 5;

// Newton's method, since the components do not link the maths library.
double square_root(double value) {
    double root = std::max(value, 1.0);
    while (root * root > 4 * value + 1) root /= 2;
    for (int step = 0; step < 4; ++step) root = (root + value / root) / 2;
    return root;
}

}  // namespace

void ShortCalls::add(const Block& block) {
    const Nanoseconds in_calls = std::min(block.in_calls, block.length);
    Nanoseconds limit = densest * block.calls;
    for (Sums& sums : by_density_) {
        if (block.first_gap != unmeasured && block.length < limit) {
            const auto length = static_cast<double>(block.length);
            const double in_gaps = static_cast<double>(block.first_gap) * block.calls;
            sums.length += length;
            sums.in_calls += static_cast<double>(in_calls);
            (block.first_gap < longest_miss ? sums.in_tiny_gaps : sums.in_gaps) += in_gaps;
            sums.gap_squares += in_gaps * in_gaps;
            sums.heaviest = std::max(sums.heaviest, length * block.calls);
            return;
        }
        limit *= 4;
    }
    sparse_ += in_calls;
}

Nanoseconds ShortCalls::total() const {
    double sum = 0;
    for (const Sums& sums : by_density_) {
        if (sums.length == 0) continue;
        const double by_gaps = sums.length - sums.in_gaps - std::max(sums.in_tiny_gaps, 0.0);
        const double gaps_variance = sums.gap_squares + sums.heaviest * sums.heaviest;
        const double calls_variance =
            error_of_calls * error_of_calls * sums.in_calls * sums.in_calls;
        const double weighed = sums.in_calls + (by_gaps - sums.in_calls) * calls_variance /
                                                   (calls_variance + gaps_variance);
        const double margin = certain * square_root(gaps_variance);
        sum +=
            std::clamp(std::clamp(weighed, by_gaps - margin, by_gaps + margin), 0.0, sums.length);
    }
    return sparse_ + static_cast<Nanoseconds>(sum);
}

}  // namespace peerscope
