// Where the clocks of threads meet: a barrier, a lock, the start or the end of tasks.
#pragma once

#include "common/base/mutex.h"
#include "tools/profiler/listeners/critical_path/clocks.h"

namespace peerscope::shim::critical {

// Its clocks only ever rise. It lives as long as anything holds it.
class SyncPoint {
public:
    void arrive(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        clock.merge_into(reached(), when);
        if (owner_ == &clock) owner_ = nullptr;
    }

    void leave(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        clock.absorb(reached(), when);
    }

    // For locks. The runtime reports a release after the fact, so maybe after the next acquisition.
    void take_over(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        if (owner_ != nullptr) owner_->merge_into(reached(), when);
        owner_ = &clock;
        clock.absorb(reached(), when);
    }

    // Both accept null, which is what stands for one when memory has run out.
    friend SyncPoint* hold(SyncPoint* point) {
        if (point != nullptr) ++point->holders_;
        return point;
    }

    friend void release(SyncPoint* point) {
        if (point != nullptr && --point->holders_ == 0) destroy(point);
    }

private:
    // A lock or a region may be older than MPI_Init, where the clocks begin anew.
    Paths& reached() {
        const int starts = clock_starts;
        if (std::exchange(clock_starts_, starts) != starts) reached_ = {};
        return reached_;
    }

    Mutex mutex_;
    Paths reached_;
    int clock_starts_ = clock_starts;
    ThreadClock* owner_ = nullptr;
    std::atomic<int> holders_{1};
};

// Holds its synchronisation points.
class SyncPoints {
public:
    SyncPoints() = default;
    SyncPoints(const SyncPoints&) = delete;
    SyncPoints& operator=(const SyncPoints&) = delete;
    ~SyncPoints() { clear(); }

    void add(SyncPoint* point) {
        if (point != nullptr && held_.push_back(point)) hold(point);
    }

    // Null if memory ran out.
    SyncPoint* add_new() {
        auto* point = create<SyncPoint>();
        if (point != nullptr && held_.push_back(point)) return point;
        destroy(point);
        return nullptr;
    }

    [[nodiscard]] SyncPoint* at(std::size_t index) const {
        return index < held_.size() ? held_[index] : nullptr;
    }
    [[nodiscard]] SyncPoint* last() const { return at(held_.size() - 1); }

    void drop_last() {
        if (!held_.empty()) release(held_.pop_back());
    }

    void clear() {
        while (!held_.empty()) drop_last();
    }

    void arrive(ThreadClock& clock, Nanoseconds when) const {
        for (SyncPoint* point : held_) point->arrive(clock, when);
    }

    void leave(ThreadClock& clock, Nanoseconds when) const {
        for (SyncPoint* point : held_) point->leave(clock, when);
    }

private:
    Vector<SyncPoint*> held_;
};

// The most locks, and the most variables in one task's depend clauses, that are followed.
constexpr std::size_t most_objects = 65'536;

}  // namespace peerscope::shim::critical
