// One rank's time by stack and by slice of its run, in bounded room.
#pragma once

#include "common/base/clock.h"
#include "tools/stacks/stack_tree.h"

namespace peerscope {

class Tally {
public:
    static constexpr int slices = 32;

    struct Entry {
        double time;
        StackId stack;
        std::uint8_t slice;
        std::uint8_t state;  // StackState's flags
    };

    // `age` is of the rank's run. The slices double in length whenever it outgrows them.
    void add(StackId stack, std::uint8_t state, Nanoseconds time, Nanoseconds age);

    // Adds up equal entries. If more than `most` remain, the light ones give their time to a few
    // among them, drawn in proportion to it. Any sum keeps its expected value, and the sum for a
    // function or a library changes by less than the time of one that was drawn.
    void thin(std::size_t most, const StackTree& tree);

    std::vector<Entry>& entries() { return entries_; }
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] Nanoseconds slice() const { return slice_; }
    [[nodiscard]] Nanoseconds covered() const { return covered_; }
    // Of any sum of entries, 19 times in 20.
    [[nodiscard]] Nanoseconds error() const;

private:
    void merge(const StackTree& tree);
    [[nodiscard]] double threshold_for(std::size_t most) const;

    std::vector<Entry> entries_;
    Nanoseconds slice_ = Nanoseconds{1} << 24U;
    Nanoseconds covered_ = 0;
    double variance_ = 0;  // four times that of a sum which has half the time
};

}  // namespace peerscope
