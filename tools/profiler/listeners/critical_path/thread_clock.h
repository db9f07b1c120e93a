// One thread's clocks. It reads no time itself: each step is told when it happens.
#pragma once

#include <atomic>
#include <mutex>

#include "common/base/vector.h"
#include "tools/profiler/listeners/critical_path/path.h"

namespace peerscope::shim::critical {

enum class Activity { useful, in_mpi, in_openmp, ended };

// What clocks count into. They stand still unless `is_running`.
struct Counting {
    bool is_running;
    std::uint32_t phase;
    std::int32_t rank;
};

// The thread adds only to what it has gained itself. Its paths are kept as their lead over that, so
// they grow with no further work. Any thread may call these.
class ThreadClock {
public:
    [[gnu::always_inline]] void turn_to(Activity activity, Nanoseconds when) {
        const Guard guard(lock_);
        switch_activity(activity, when);
    }

    // Inside MPI: the thread's path as it leaves along an edge, and one that arrives along an edge.
    [[gnu::always_inline]] void copy_length_to(Path& path) {
        const Guard guard(lock_);
        credit_own_work();
        path.length = gained_.plus(lead_.path.length);
        path.copy_shares_of(lead_.path);
    }
    [[gnu::always_inline]] void merge_length(const Path& path) {
        const Guard guard(lock_);
        if (counting_.is_running) merge_path(path);
    }

    // Leaves MPI for useful work, after waiting for an event that happened at `awaited`.
    [[gnu::always_inline]] void leave_mpi(Nanoseconds awaited, Nanoseconds when) {
        const Guard guard(lock_);
        const Nanoseconds work = when - std::max(since_, awaited);
        if (counting_.is_running && work > 0) gained_.outside_openmp += work;
        since_ = std::max(since_, when);
        activity_ = Activity::useful;
    }

    // Takes the maximum with what another thread had reached, and has waited for that.
    void absorb(const Paths& paths, Nanoseconds when) {
        const Guard guard(lock_);
        advance(when);
        since_ = std::max(since_, std::min(paths.path.when, when));
        if (!counting_.is_running) return;
        lead_.process.raise_to(paths.process.since(gained_));
        merge_path(paths.path);
    }

    // Merges this thread's clocks as they stand at `when` into `paths`.
    void merge_into(Paths& paths, Nanoseconds when) {
        const Guard guard(lock_);
        advance(when);
        add_to(paths);
        paths.path.note_event(when, counting_.rank);
    }

    // Makes this clock count into something else, and merges where it stands into `paths`.
    void count_into(const Counting& counting, Paths& paths, Nanoseconds when) {
        const Guard guard(lock_);
        switch_activity(activity_, when);
        add_to(paths);
        book_phase();
        counting_ = counting;
    }

    // Takes over the clock if its thread has ended.
    bool adopt(Activity activity, const Counting& counting, Nanoseconds when) {
        const Guard guard(lock_);
        if (activity_ != Activity::ended) return false;
        book_phase();
        activity_ = activity;
        since_ = when;
        counting_ = counting;
        return true;
    }

    // Forgets all that it has counted. It must stand still.
    void reset() {
        const Guard guard(lock_);
        gained_ = booked_ = {};
        credited_ = 0;
        lead_ = {};
        by_phase_ = {};
    }

    // The thread's own values by phase, up to the last count_into().
    Vector<Times> own_times() {
        const Guard guard(lock_);
        Vector<Times> copy;
        copy.append(by_phase_.data(), by_phase_.size());
        return copy;
    }

private:
    // Another thread seldom wants it, and a mutex would cost more than all that it guards.
    class SpinLock {
    public:
        [[gnu::always_inline]] void lock() {
            while (__builtin_expect(is_taken_.exchange(true, std::memory_order_acquire), 0)) {
                yield_to_holder();
            }
        }
        [[gnu::always_inline]] void unlock() { is_taken_.store(false, std::memory_order_release); }

    private:
        std::atomic<bool> is_taken_{false};
    };
    using Guard = std::lock_guard<SpinLock>;

    [[gnu::always_inline]] void advance(Nanoseconds when) {
        if (activity_ != Activity::useful || when <= since_) return;
        const Nanoseconds work = when - std::exchange(since_, when);
        if (counting_.is_running) gained_ = gained_.plus({work, work, work});
    }

    // Inside MPI or OpenMP, since_ is when the waiting ended. The rest is the runtime's own work.
    [[gnu::always_inline]] void switch_activity(Activity activity, Nanoseconds when) {
        if (__builtin_expect(static_cast<long>(activity_ == Activity::useful), 1) != 0) {
            advance(when);
        } else if (when > since_) {
            const Nanoseconds work = when - std::exchange(since_, when);
            if (activity == Activity::useful && counting_.is_running &&
                activity_ != Activity::ended) {
                (activity_ == Activity::in_mpi ? gained_.outside_openmp : gained_.outside_mpi) +=
                    work;
            }
        }
        activity_ = activity;
    }

    [[gnu::always_inline]] void credit_own_work() {
        const Nanoseconds work = gained_.useful - std::exchange(credited_, gained_.useful);
        if (work > 0) lead_.path.credit(counting_.rank, work);
    }

    [[gnu::always_inline]] void merge_path(const Path& path) {
        const Times lead = path.length.since(gained_);
        if (lead.useful > lead_.path.length.useful) {
            lead_.path.copy_shares_of(path);
            credited_ = gained_.useful;
        }
        lead_.path.length.raise_to(lead);
    }

    void add_to(Paths& paths) {
        credit_own_work();
        const Times length = gained_.plus(lead_.path.length);
        if (length.useful > paths.path.length.useful) paths.path.copy_shares_of(lead_.path);
        paths.path.length.raise_to(length);
        paths.process.raise_to(gained_.plus(lead_.process));
    }

    void book_phase() {
        const std::uint32_t phase = counting_.phase;
        const Times growth = gained_.since(std::exchange(booked_, gained_));
        if (!counting_.is_running || (phase >= by_phase_.size() && !by_phase_.resize(phase + 1)))
            return;
        by_phase_[phase] = by_phase_[phase].plus(growth);
    }

    SpinLock lock_;
    Activity activity_ = Activity::ended;
    Counting counting_{};
    Nanoseconds since_ = 0;
    Times gained_;
    Nanoseconds credited_ = 0;  // the part of gained_.useful that the path's shares account for
    Paths lead_{};
    Times booked_;  // the part of gained_ that is in by_phase_
    Vector<Times> by_phase_;
};

}  // namespace peerscope::shim::critical
