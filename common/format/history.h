// A node's history file: its ranks' totals at a bounded number of evenly spaced samples. When it is
// full, every second sample goes and the spacing doubles. When it is large, every second one keeps
// only its summary. docs/run-folder.md is the specification.
#pragma once

#include "common/format/frame.h"
#include "common/ledger/snapshot.h"

namespace peerscope {

// The matrices of a node's ranks at one time.
class HistorySample {
public:
    void add(Snapshot counts, const RankInfo& origin, const Text& facts);

    // A summary frame, and then a frame for each rank. Empty if memory ran out.
    [[nodiscard]] Text finish() const;

private:
    RankInfo origin_{};
    std::array<Amount, 3> sent_{};  // user, internal, one-sided
    Text frames_;
    bool whole_ = true;
};

class History {
public:
    static constexpr std::size_t most_samples = 64;
    // It is large if it has so many whole samples, and more than either number of bytes.
    static constexpr std::size_t fewest_whole_samples = 4;
    static constexpr std::size_t most_bytes = 3'000'000;
    static constexpr std::size_t most_bytes_per_rank = std::size_t{256} << 10U;

    explicit History(Text path) : path_(std::move(path)) {}

    // Ticks count the intervals since the start, and some may be left out.
    [[nodiscard]] bool wants(std::uint64_t tick) const { return samples_.wants(tick); }
    void add(std::uint64_t tick, const Text& sample, std::size_t ranks);

private:
    struct Entry {
        std::uint64_t tick;
        std::size_t size;
        bool is_whole;
    };

    // Chooses the first tick of each stride.
    struct Spacing {
        std::uint64_t stride = 1;
        std::uint64_t last = 0;

        [[nodiscard]] bool wants(std::uint64_t tick) const { return tick / stride > last / stride; }
    };

    [[nodiscard]] std::size_t size() const;
    [[nodiscard]] bool is_large(std::size_t ranks) const;
    bool thin_out(std::uint64_t stride, std::uint64_t whole_stride);

    Text path_;
    Vector<Entry> entries_;
    Spacing samples_;
    Spacing whole_samples_;  // never closer than the others
};

}  // namespace peerscope
