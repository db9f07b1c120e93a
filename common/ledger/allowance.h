// How many freed communicators keep a record of their own. Not thread-safe.
#pragma once

#include "common/ledger/group.h"

namespace peerscope {

class Allowance {
public:
    static constexpr std::size_t most_kept = 256;
    static constexpr std::size_t always_kept = 16;

    // One collector and one file hold what all ranks of a node keep, so many ranks keep less each.
    explicit Allowance(std::size_t ranks_on_node = 1)
        : most_records_(most_kept * full_shares / std::max(ranks_on_node, full_shares)),
          most_rows_(most_rows * full_shares / std::max(ranks_on_node, full_shares)) {}

    // True if there was room for one more, with so many runs in its groups and so many counters.
    bool take(bool library_own, std::size_t runs, std::size_t counters) {
        // The others rely on one member to store a long group, so they must all decide alike as far
        // as they can: by nothing but the long groups that they have seen.
        if (runs > most_runs_for_everyone) {
            if (long_runs_ >= most_long_runs) return false;
            long_runs_ += runs;
            return true;
        }
        // Nobody sees the names of the library's own.
        Used& used = library_own ? library_ : application_;
        const bool has_room =
            !library_own && used.records < most_records_ && used.rows < most_rows_;
        const bool is_regular = runs <= most_regular_runs;
        if (!has_room && (used.records >= always_kept || !is_regular)) return false;
        ++used.records;
        used.rows += runs + counters;
        return true;
    }

private:
    static constexpr std::size_t full_shares = 16;
    static constexpr std::size_t most_rows = 2048;
    static constexpr std::size_t most_regular_runs = 16;
    static constexpr std::size_t most_long_runs = 65536;

    struct Used {
        std::size_t records;
        std::size_t rows;
    };

    std::size_t most_records_;
    std::size_t most_rows_;
    Used application_{};
    Used library_{};
    std::size_t long_runs_ = 0;
};

}  // namespace peerscope
