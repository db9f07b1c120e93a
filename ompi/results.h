// Where this rank's counts go: the run folder and .prof output. A failure is said once on each
// node, and never stops the job.
#pragma once

#include "common/frame.h"
#include "common/prof_writer.h"

namespace peerscope {

class Results {
public:
    // Copies what it needs from Open MPI, so that it still works after MPI has ended.
    Results();

    void store_totals(const Snapshot& totals, FrameType type) const;
    void store_phases(const Snapshot& phases) const;

    void write_prof(const Snapshot& snapshot, const char* prefix) const;
    void write_final_prof(const Snapshot& totals) const;

    [[nodiscard]] const char* prefix() const { return prefix_.c_str(); }
    [[nodiscard]] const char* job_folder() const {
        return job_folder_.empty() ? nullptr : job_folder_.c_str();
    }

private:
    void store(const Text& frames) const;

    FrameOrigin origin_;
    Internal internal_;
    int output_;
    Text prefix_;
    Text job_suffix_;  // keeps a spawned job from overwriting its parent's files
    Text run_folder_;
    Text job_folder_;
    Text meeting_folder_;
    Text facts_;
};

}  // namespace peerscope
