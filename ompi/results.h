// Where this rank's counts go: the run folder and .prof output. A failure is said once on each
// node, and never stops the job.
#pragma once

#include "common/format/frame.h"
#include "common/format/prof_writer.h"
#include "common/format/snapshot_writer.h"

namespace peerscope {

class Results {
public:
    // Copies what it needs from Open MPI, so that it still works after MPI has ended.
    Results();

    // True if the run folder now has them.
    bool store_totals(const Snapshot& totals, SnapshotType type, const Extras& extras = {}) const;

    // For each result of Ledger::take_phases(), in order. Returns the frames.
    Text store_phases(const Snapshot& phases, bool& is_lost);

    // For a rank that could not store its final totals. It takes no room on a full disk.
    void mark_finished() const;

    void write_prof(const Snapshot& snapshot, const char* prefix) const;
    void write_final_prof(const Snapshot& totals) const;

    [[nodiscard]] const RankInfo& origin() const { return origin_; }
    [[nodiscard]] const Text& facts() const { return facts_; }
    [[nodiscard]] const char* prefix() const { return prefix_.c_str(); }
    // Then there is no job folder, and the collector alone stores the counts.
    [[nodiscard]] bool is_spooled() const { return is_spooled_; }
    [[nodiscard]] const char* job_folder() const {
        return job_folder_.empty() ? nullptr : job_folder_.c_str();
    }

private:
    bool store(const Text& frames) const;

    RankInfo origin_;
    Internal internal_;
    int output_;
    bool is_spooled_;
    Text prefix_;
    Text job_suffix_;  // keeps a spawned job from overwriting its parent's files
    Text run_folder_;
    Text job_folder_;
    Text meeting_folder_;
    Text facts_;
    std::uint32_t phase_batch_ = 0;
};

}  // namespace peerscope
