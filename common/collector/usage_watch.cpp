#include "common/collector/usage_watch.h"

#include <unistd.h>

#include <cstdio>

#include "common/format/frame.h"

namespace peerscope {
namespace {

// Less than this in a second costs no time worth a look.
constexpr double notable_calls = 200;
constexpr double notable_bytes = 1e6;
// Calls go one way if at most one in so many goes the other.
constexpr std::int64_t one_way = 10;
constexpr std::int64_t notable_rise_one_in = 100;

std::uint32_t checksum_of(const UsageLog& log) {
    return crc32_of(&log.point_count, sizeof log - offsetof(UsageLog, point_count));
}

std::int64_t io_bytes(const Usage& usage) {
    return usage.bytes_read < 0 ? hidden : usage.bytes_read + usage.bytes_written;
}

}  // namespace

void UsageWatch::look(const RankTime& rank, Nanoseconds in_mpi, Nanoseconds collector_share) {
    const Usage now = process_.read(rank);
    // A process that has just died has no memory, and shows nothing else that can be trusted.
    if (now.resident < 0 || now.started != rank.at_start.started) return;
    // Times count afresh from the end of MPI_Init.
    const bool first = log_.latest.taken < rank.began;
    if (first) log_ = {};
    const Usage before = first ? rank.at_start : log_.latest;
    log_.latest = now;
    log_.collector_share = collector_share;
    log_.most_mapped = std::max(log_.most_mapped, now.mapped);
    if (now.allocated > log_.allocated + log_.allocated / notable_rise_one_in) {
        log_.allocated = now.allocated;
        log_.last_allocation = now.taken - rank.began;
    }
    if (!first) log_.most_threads = std::max(log_.most_threads, now.busy_threads);
    log_.busy_thread_nanoseconds += static_cast<double>(now.taken - before.taken) *
                                    static_cast<double>(first ? 1 : now.busy_threads);
    for (std::size_t word = 0; word < now.processors.size(); ++word) {
        log_.processors[word] |= now.processors[word];
    }
    if (now.main_state == 'D') ++log_.disk_sleeps;
    if (now.main_state == 'S') ++log_.other_sleeps;
    look_at_io(rank.process, before);
    add_point(rank, in_mpi);
    log_.checksum = checksum_of(log_);
}

void UsageWatch::look_at_io(int process, const Usage& before) {
    const Usage& now = log_.latest;
    const double seconds = static_cast<double>(now.taken - before.taken) / 1e9;
    const std::int64_t bytes = growth(io_bytes(before), io_bytes(now));
    const std::int64_t calls = growth(before.reads + before.writes, now.reads + now.writes);
    if (static_cast<double>(calls) < notable_calls * seconds &&
        static_cast<double>(bytes) < notable_bytes * seconds && now.main_state != 'D') {
        return;
    }
    ++log_.io_looks;
    log_.io_system += std::max<Nanoseconds>(growth(before.system, now.system), 0);
    const OpenFiles::Found found = files_.look(process);
    // Over a pipe or socket, a process either sleeps or gets answers.
    const std::int64_t reads = growth(before.reads, now.reads);
    const bool positional =
        now.main_state != 'S' && one_way * std::min(reads, calls - reads) <= calls;
    const Text& path = found.moved.empty() && positional ? found.held : found.moved;
    if (path.empty()) return;
    ++log_.file_looks;
    // A majority vote, which needs no table.
    const bool same = std::strncmp(path.c_str(), log_.file.data(), log_.file.size() - 1) == 0;
    file_votes_ += same ? 1 : -1;
    if (file_votes_ > 0) return;
    static_cast<void>(std::snprintf(log_.file.data(), log_.file.size(), "%s", path.c_str()));
    file_votes_ = 1;
}

// When the points fill their room, those closer than twice the mean spacing go.
void UsageWatch::add_point(const RankTime& rank, Nanoseconds in_mpi) {
    const stored::CourseRow point = course_point(rank, log_.latest, in_mpi);
    stored::CourseRow* first = log_.points.data();
    const auto same_step = [&](const stored::CourseRow& one, const stored::CourseRow& other) {
        return one.elapsed / spacing_ == other.elapsed / spacing_;
    };
    if (log_.point_count == log_.points.size()) {
        spacing_ = 2 * point.elapsed / log_.point_count + 1;
        log_.point_count = static_cast<std::uint32_t>(
            std::unique(first, first + log_.point_count, same_step) - first);
    }
    const bool due = log_.point_count == 0 || !same_step(first[log_.point_count - 1], point);
    if (due && log_.point_count < log_.points.size()) first[log_.point_count++] = point;
}

UsageLog read_usage_log(int shared_file) {
    // The collector may be writing.
    for (int attempt = 0; attempt < 5; ++attempt) {
        UsageLog log{};
        if (pread(shared_file, &log, sizeof log, UsageLog::offset) != sizeof log) break;
        if (log.checksum == checksum_of(log) && log.point_count <= log.points.size()) return log;
    }
    return {};
}

stored::CourseRow course_point(const RankTime& rank, const Usage& usage, Nanoseconds in_mpi) {
    const Usage& start = rank.at_start;
    return {usage.taken - rank.began,
            in_mpi,
            growth(start.processor, usage.processor),
            growth(start.queued, usage.queued < 0 ? hidden : usage.queued + usage.queued_gone),
            usage.resident,
            growth(io_bytes(start), io_bytes(usage))};
}

}  // namespace peerscope
