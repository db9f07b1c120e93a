// Each thread's clocks, and the process's account of them by phase.
//
// They work before MPI_Init, because OpenMP may start first, but stand still until a phase begins.
#pragma once

#include "common/base/mutex.h"
#include "tools/profiler/core/threads.h"
#include "tools/profiler/listeners/critical_path/path.h"
#include "tools/profiler/process/record.h"

namespace peerscope::shim::critical {

enum class Activity { useful, in_mpi, in_openmp, ended };

// Any thread may call these.
class ThreadClock {
public:
    void turn_to(Activity activity, Nanoseconds when);

    // Ends a wait: takes the maximum with what was waited for, and turns to useful work.
    void resume_after(const Path& path, Nanoseconds when);
    void absorb(const Moment& moment, Nanoseconds when);

    // Merges this thread's clocks as they stand at `when` into `moment`.
    void merge_into(Moment& moment, Nanoseconds when);

    // Makes this clock count into another phase, and returns where it stands.
    Moment change_phase(PhaseId phase, Nanoseconds when);

    // Takes over the clock if its thread has ended.
    bool adopt(Activity activity, PhaseId phase, Nanoseconds when);

    // The thread's own values, by phase.
    Vector<Times> own_times();

private:
    void advance(Nanoseconds when);
    void gain(const Times& times);
    void follow(const Path& path, Nanoseconds when);
    void switch_activity(Activity activity, Nanoseconds when);

    Mutex mutex_;
    Activity activity_ = Activity::ended;
    PhaseId phase_ = stopped_phase;
    Nanoseconds since_ = 0;
    Moment reached_;
    Vector<Times> own_;
};

// The calling thread's clock, which starts in `activity` if it is new. Null if memory ran out.
ThreadClock* own_clock(Activity activity = Activity::useful);

// Marks the calling thread as holding our locks, which a signal handler or callback must not want.
class Busy {
public:
    Busy();
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

    static bool already();
};

void start_clocks(bool skip_serial_regions);
void count_into(PhaseId phase, Nanoseconds when);
bool clocks_are_running();

// Takes the time that another listener has just spent out of the elapsed time.
void shorten_phase(Nanoseconds duration);

// +1 and -1 around each parallel region.
void count_parallel_regions(int change);

// Returns the longest path that ends in this process.
Path save_clocks(Record& record);

}  // namespace peerscope::shim::critical
