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

// How long a thread was ready to run, but had no processor.
struct ProcessorWaits {
    Nanoseconds all = 0;
    Nanoseconds at_work = 0;  // outside MPI and OpenMP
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
        leading_.is_told = true;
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

    // The thread has waited this long for a processor since the last such call, and any turn since
    // then came soon after it. What cannot have been in MPI or OpenMP is no useful time, and is
    // returned.
    Nanoseconds discount(Nanoseconds waited, Nanoseconds when) {
        const Guard guard(lock_);
        const Nanoseconds not_useful = since_ - gained_.useful;
        Nanoseconds at_work = 0;
        if (activity_ == Activity::useful && when > since_) {
            const Nanoseconds elsewhere = std::max<Nanoseconds>(not_useful - not_useful_before_, 0);
            at_work = std::clamp<Nanoseconds>(waited - elsewhere, 0, when - since_);
            since_ += at_work;
        }
        not_useful_before_ = (activity_ == Activity::useful ? since_ : when) - gained_.useful;
        if (counting_.is_running) {
            processor_waits_.all += waited;
            processor_waits_.at_work += at_work;
        }
        return at_work;
    }

    ProcessorWaits processor_waits() {
        const Guard guard(lock_);
        return processor_waits_;
    }

    // A stretch of code has just taken this long. The thread's share names the longest since other
    // ranks were told. That outlasts a little more work, such as packing between two sends.
    void offer_stretch(std::uint32_t stretch, Nanoseconds time) {
        constexpr Nanoseconds little = 8;
        const Guard guard(lock_);
        if (leading_.is_told) leading_.work_since += time;
        if (time >= leading_.time || leading_.work_since * little >= leading_.time) {
            leading_ = {time, 0, stretch, false};
        }
    }

    std::uint32_t stretch() {
        const Guard guard(lock_);
        return leading_.stretch;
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
        processor_waits_ = {};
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
        if (work > 0) lead_.path.credit(counting_.rank, work, leading_.stretch);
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

    struct {
        Nanoseconds time;
        Nanoseconds work_since;
        std::uint32_t stretch;
        bool is_told;
    } leading_{};
    Nanoseconds not_useful_before_ = 0;  // at the last discount(), from an arbitrary origin
    ProcessorWaits processor_waits_;
};

}  // namespace peerscope::shim::critical
