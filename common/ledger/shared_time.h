// The time in MPI and the use of the machine, as a rank and its collector share them. Times are of
// the monotonic clock.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "common/base/kernel_file.h"
#include "common/ledger/awaited.h"
#include "common/ledger/pending_search.h"

namespace peerscope {

// A call, or a loop of polls, that lasts.
struct Wait {
    std::uint64_t number;  // Timer::wait()
    Nanoseconds since;
};

struct Lasted {
    Nanoseconds since;
    Nanoseconds duration;
};

// The calls of one collective and size that one algorithm has served. The names are causes.
struct ServedKey {
    Cause routine;
    Cause component;
    Cause algorithm;
    std::uint16_t bucket;
};
constexpr std::uint16_t any_size = 63;
constexpr std::size_t most_served_rows = 208;

struct ServedKeys {
    std::uint32_t count;
    std::uint32_t sees_fallbacks;   // libmpi calls its own algorithms by their symbols
    std::uint32_t may_not_commute;  // an operation that the application has made
    std::array<ServedKey, most_served_rows> rows;
};

struct ThreadTime {
    Timer timer;

    struct Served {
        Amount sent;
        std::uint64_t calls;
    };
    std::array<Served, most_served_rows> served;

    // What the thread finds out about a wait in which it polls.
    struct Told {
        std::uint64_t call;  // the serial of the one that `rounds` counts in
        std::uint32_t rounds;
        Cause routine;  // from here on, all is of the wait `described`
        std::uint64_t described;
        Awaited awaited;
        std::uint32_t pending_listed;
        std::array<Awaited, PendingSearch::most_listed> pending;
        PendingSearch search;

        Wait wait;
        Nanoseconds looked_at;
        Nanoseconds idle;       // of all its calls: the time in which it polled in vain
        std::uint64_t in_vain;  // these two as the timer had them then
        std::uint64_t repeated;
    } told;

    // What the sampler has seen.
    struct Spent {
        Nanoseconds exact;      // between two samples in the same call or loop
        Nanoseconds estimated;  // the rest
    };
    struct Seen {
        std::array<Spent, activity_count> spent;
        Nanoseconds in_loops;  // the part of that in loops of polls
        Activity activity;     // at the latest sample, which stands for the time up to the next
        Wait wait;             // its start is moved on by the time in which the rank was stopped
        std::array<Lasted, 8> longest;  // of the waits that have ended
        std::array<Nanoseconds, most_served_rows> in_served;
    } seen;
};

// Between a row's number and Serving::offset. No row is `most_served_rows`, and 0.
constexpr std::size_t first_row_offset = offsetof(ThreadTime, served) - offsetof(Timer, unserved);
constexpr std::uint16_t offset_of_row(std::size_t row) {
    return static_cast<std::uint16_t>(
        row < most_served_rows ? first_row_offset + row * sizeof(ThreadTime::Served) : 0);
}
constexpr std::size_t row_at(std::uint16_t offset) {
    return std::min((offset - first_row_offset) / sizeof(ThreadTime::Served), most_served_rows);
}

// What the sampler has seen of the thread that started MPI.
struct Sampled {
    Nanoseconds start_up;
    Nanoseconds sampled_at;
    Nanoseconds due;  // the next sample
    Nanoseconds error;
    stored::UsesRow uses;  // a few samples behind
    std::uint32_t point_count;
    std::uint32_t stop_count;
    std::array<stored::UsesRow, 32> points;
    std::array<stored::StopRow, 64> stops;  // the longest
};

// What the kernel counts as the process's, though peerscope did it.
struct OwnUse {
    std::int32_t sampler;  // its thread, as /proc numbers it
    Nanoseconds processor;
    std::int64_t reads;
    std::int64_t bytes_read;
    std::int64_t writes;
    std::int64_t bytes_written;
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
    std::int64_t mapped;     // the part of `resident` that is of files
    std::int64_t allocated;  // whether touched or not
    std::int64_t faults;
    std::int64_t bytes_read;
    std::int64_t bytes_written;
    std::int64_t reads;
    std::int64_t writes;
    std::int64_t storage_bytes;
    std::int64_t stored_bytes;  // the part of those that was written
    // These two are since the reading before.
    std::uint32_t busy_threads;
    std::array<std::uint64_t, 16> processors;  // a bit for each that a busy thread may use
    char main_state;                           // as in /proc/PID/stat
};

struct RankTime {
    using Name = std::array<char, 32>;

    std::int32_t process;  // these two as /proc numbers them
    std::int32_t main_thread;
    std::int32_t ranks_on_node;
    std::uint32_t wants_stacks;
    std::uint32_t is_dumpable;  // as of the latest sample
    Nanoseconds before_init;
    Nanoseconds ran_before_init;
    std::uint32_t is_in_init;
    Nanoseconds began;  // MPI_Init returned, or is under way; 0 before
    Nanoseconds ended;  // MPI_Finalize was called; 0 before
    std::uint32_t yields;
    Sampled sampled;
    OwnUse own;
    Usage at_start;
    Usage at_end;
    // The node's busy processor time at those two moments, if this is its first rank.
    std::array<Nanoseconds, 2> node_busy;
    // The BTLs that reach its peers, with commas between.
    Name within_node;
    Name between_nodes;
    Name io;  // the component of the last file that was opened
    ServedKeys served;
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
    std::int64_t most_mapped;
    std::int64_t allocated;  // at the last notable rise
    Nanoseconds last_allocation;
    std::uint32_t most_threads;
    std::uint32_t io_looks;
    std::uint32_t file_looks;
    std::uint32_t disk_sleeps;
    std::uint32_t other_sleeps;
    std::array<char, 256> file;  // the one most often found in use
    std::array<stored::CourseRow, 48> points;
};

}  // namespace peerscope
