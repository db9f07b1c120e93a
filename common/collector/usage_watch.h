// The collector's record of how one rank uses the machine over time.
#pragma once

#include "common/collector/open_files.h"
#include "common/collector/process_watch.h"

namespace peerscope {

class UsageWatch {
public:
    // `in_mpi` is the rank's time in MPI so far; `collector_share` its part of the collector's.
    void look(const RankTime& rank, Nanoseconds in_mpi, Nanoseconds collector_share);

    [[nodiscard]] const UsageLog& log() const { return log_; }

private:
    void look_at_io(int process, const Usage& before);
    void add_point(const RankTime& rank, Nanoseconds in_mpi);

    ProcessWatch process_;
    OpenFiles files_;
    UsageLog log_{};
    Nanoseconds spacing_ = 1;
    int file_votes_ = 0;
};

// What the collector last wrote into a rank's shared memory; all zeros if nothing.
UsageLog read_usage_log(int shared_file);

// The running totals of a rank at the time of `usage`.
stored::CourseRow course_point(const RankTime& rank, const Usage& usage, Nanoseconds in_mpi);

// How much a figure has grown, or `hidden`.
inline std::int64_t growth(std::int64_t before, std::int64_t after) {
    return before < 0 || after < 0 ? hidden : std::max<std::int64_t>(after - before, 0);
}

}  // namespace peerscope
