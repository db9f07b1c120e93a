// The time in MPI and the use of the machine, as a rank and its collector share them. Times are of
// the monotonic clock.
#pragma once

#include <array>
#include <cstdint>

#include "common/base/kernel_file.h"
#include "common/ledger/pending_search.h"
#include "spec/generated/stored.h"

namespace peerscope {

using stored::TimeKind;

// What a thread does in MPI: a collective, by the number of its cause, or a further TimeKind.
using Activity = std::uint32_t;
constexpr Activity no_activity = 0;
constexpr Activity last_collective_activity = 68;
constexpr std::size_t time_kind_count = static_cast<std::size_t>(TimeKind::other) + 1;
constexpr std::size_t activity_count = last_collective_activity + time_kind_count;

constexpr Activity activity_of(TimeKind kind) {
    return last_collective_activity + static_cast<Activity>(kind);
}
constexpr TimeKind kind_of(Activity activity) {
    return activity <= last_collective_activity
               ? TimeKind::collective
               : static_cast<TimeKind>(activity - last_collective_activity);
}

// What a call or a request waits for.
struct Awaited {
    std::uint64_t communicator;  // its address
    std::int32_t peer;           // as the call names it
    std::int32_t tag;
    std::uint32_t flags;  // of stored::CallFlag
};

// Only its thread writes it.
struct ThreadTime {
    struct Spent {
        Nanoseconds exact;
        Nanoseconds estimated;
    };
    std::array<Spent, activity_count> spent;
    Nanoseconds idle;  // the part of that in which it polled in vain, and copied nothing
    std::uint64_t calls;
    std::uint64_t clock_readings;

    // The call that is being timed, if `since` is not 0. Every long call is.
    Nanoseconds since;
    Activity activity;
    Nanoseconds looked_at;  // by the thread itself, from within the call
    // The latest run of tests or probes that found nothing.
    Nanoseconds polling_since;
    Nanoseconds polled_at;

    // What either waits for. `routine` is a Cause, and 0 until the wait has become long.
    std::uint32_t routine;
    std::uint32_t pending_listed;
    Awaited awaited;
    std::array<Awaited, PendingSearch::most_listed> pending;
    PendingSearch search;
};

// What the kernel has counted of a process since its start. Any figure may be `hidden`.
struct Usage {
    Nanoseconds taken;
    std::int64_t started;  // in clock ticks: it tells the process from another with its number
    Nanoseconds processor;
    Nanoseconds system;
    Nanoseconds queued;       // of the threads alive
    Nanoseconds queued_gone;  // of those seen to end
    Nanoseconds main_processor;
    Nanoseconds main_queued;
    std::int64_t resident;
    std::int64_t peak_resident;
    std::int64_t bytes_read;
    std::int64_t bytes_written;
    std::int64_t reads;
    std::int64_t writes;
    std::int64_t storage_bytes;
    // These two are since the reading before.
    std::uint32_t busy_threads;
    std::array<std::uint64_t, 16> processors;  // a bit for each that a busy thread may use
    char main_state;                           // as in /proc/PID/stat
};

struct RankTime {
    using Name = std::array<char, 32>;

    std::int32_t process;  // these two as /proc numbers them
    std::int32_t main_thread;
    Nanoseconds began;  // MPI_Init returned; 0 before
    Nanoseconds ended;  // MPI_Finalize was called; 0 before
    Nanoseconds clock_cost;
    std::uint32_t yields;
    Usage at_start;
    Usage at_end;
    // The node's busy processor time at those two moments, if this is its first rank.
    std::array<Nanoseconds, 2> node_busy;
    // The BTLs that reach its peers, with commas between.
    Name within_node;
    Name between_nodes;
};

// What the collector has seen of a rank. It writes this into the rank's shared memory, at `offset`,
// so that the rank's own last snapshot has it.
struct UsageLog {
    static constexpr std::size_t offset = std::size_t{32} << 10U;

    std::uint32_t checksum;  // of the rest
    std::uint32_t point_count;
    Usage latest;
    std::array<std::uint64_t, 16> processors;
    double busy_thread_nanoseconds;
    Nanoseconds io_system;
    Nanoseconds collector_share;
    std::uint32_t io_looks;
    std::uint32_t file_looks;
    std::uint32_t disk_sleeps;
    std::uint32_t other_sleeps;
    std::array<char, 256> file;  // the one most often found in use
    std::array<stored::CourseRow, 48> points;
};

}  // namespace peerscope
