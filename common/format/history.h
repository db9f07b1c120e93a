// A node's history file: its ranks' totals at a bounded number of evenly spaced samples. When it is
// full, every second sample goes and the spacing doubles. docs/run-folder.md is the specification.
#pragma once

#include "common/format/frame.h"
#include "common/ledger/snapshot.h"

namespace peerscope {

// The totals of a node's ranks at one time.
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
    static constexpr std::size_t fewest_samples = 8;
    static constexpr std::size_t most_bytes_per_rank = std::size_t{256} << 10U;

    explicit History(Text path) : path_(std::move(path)) {}

    // Ticks count the intervals since the start, and some may be left out.
    [[nodiscard]] bool wants(std::uint64_t tick) const { return tick / stride_ > last_ / stride_; }
    void add(std::uint64_t tick, const Text& sample, std::size_t ranks);

private:
    struct Entry {
        std::uint64_t tick;
        std::size_t size;
    };

    [[nodiscard]] std::size_t size() const;
    bool thin_out();

    Text path_;
    Vector<Entry> entries_;
    std::uint64_t stride_ = 1;
    std::uint64_t last_ = 0;
};

}  // namespace peerscope
