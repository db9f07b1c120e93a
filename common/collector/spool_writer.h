// The collector's way to the site's spool. A thread of its own does the writing, so that a file
// system that hangs holds up neither the collector nor the ranks that wait for it.
#pragma once

#include <pthread.h>

#include "common/base/clock.h"
#include "common/format/spool.h"
#include "common/ledger/rank_info.h"

namespace peerscope {

// For the collector's process alone. It must last until that ends, since its thread may be stuck.
class SpoolWriter {
public:
    // The variable in which the collector gets the job's file: all users can read its arguments.
    static constexpr const char* variable = "PEERSCOPE_JOB_FILE";

    SpoolWriter(const char* job_file, Nanoseconds interval);
    SpoolWriter(const SpoolWriter&) = delete;
    SpoolWriter& operator=(const SpoolWriter&) = delete;

    // Nothing else may be called unless this succeeds.
    bool start();

    // When the next write() is wanted, on the monotonic clock. The pauses double up to the
    // interval, so that a job which is killed without warning loses half its length at most.
    [[nodiscard]] Nanoseconds due() const { return due_; }

    // Keeps the last snapshot of a rank that has left, for every later write.
    void add_last(const Text& frame, const RankInfo& origin, bool finished);

    // Brings the next write forward, for the whole job may be about to be killed.
    void hurry();
    [[nodiscard]] bool is_hurried() const { return due_ == hurried_; }
    [[nodiscard]] bool have_all_finished() const { return all_finished_; }

    // These only hand the snapshots to the thread. finish() is for when no rank is left.
    void write(const Text& further_frames);
    void finish(const Text& further_frames);

    // Returns when all is written, or once the thread has been at it for this long.
    void wait(Nanoseconds patience);

private:
    enum class Task { none, part, finish };

    void post(Task task, Text frames);
    [[noreturn]] void work();

    Nanoseconds interval_;
    Nanoseconds began_ = monotonic_clock();
    Nanoseconds due_;
    Nanoseconds hurried_ = 0;
    Text last_frames_;
    int absent_ranks_ = INT32_MAX;  // of the job's, those that have not left here
    bool all_finished_ = true;

    SpoolFiles files_;  // the thread's
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
    Task task_ = Task::none;
    Text frames_;
    Nanoseconds busy_since_ = 0;  // on the wall clock; 0 while all is written
};

}  // namespace peerscope
