// Where the clocks of threads meet: a barrier, a lock, the start or the end of tasks.
#pragma once

#include "tools/profiler/listeners/critical_path/clocks.h"

namespace peerscope::shim::critical {

// Its clocks only ever rise. It lives as long as anything holds it.
class Meeting {
public:
    void arrive(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        clock.merge_into(reached_, when);
        if (owner_ == &clock) owner_ = nullptr;
    }

    void leave(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        clock.absorb(reached_, when);
    }

    // For locks. The runtime reports a release after the fact, so maybe after the next acquisition.
    void take_over(ThreadClock& clock, Nanoseconds when) {
        const Lock lock(mutex_);
        if (owner_ != nullptr) owner_->merge_into(reached_, when);
        owner_ = &clock;
        clock.absorb(reached_, when);
    }

    // Both accept null, which is what stands for a meeting when memory has run out.
    friend Meeting* hold(Meeting* meeting) {
        if (meeting != nullptr) ++meeting->holders_;
        return meeting;
    }

    friend void release(Meeting* meeting) {
        if (meeting != nullptr && --meeting->holders_ == 0) destroy(meeting);
    }

private:
    Mutex mutex_;
    Moment reached_;
    ThreadClock* owner_ = nullptr;
    std::atomic<int> holders_{1};
};

// Holds its meetings.
class Meetings {
public:
    Meetings() = default;
    Meetings(const Meetings&) = delete;
    Meetings& operator=(const Meetings&) = delete;
    ~Meetings() { clear(); }

    void add(Meeting* meeting) {
        if (meeting != nullptr && held_.push_back(meeting)) hold(meeting);
    }

    // Null if memory ran out.
    Meeting* add_new() {
        auto* meeting = create<Meeting>();
        if (meeting != nullptr && held_.push_back(meeting)) return meeting;
        destroy(meeting);
        return nullptr;
    }

    [[nodiscard]] Meeting* at(std::size_t index) const {
        return index < held_.size() ? held_[index] : nullptr;
    }
    [[nodiscard]] Meeting* last() const { return at(held_.size() - 1); }

    void drop_last() {
        if (!held_.empty()) release(held_.pop_back());
    }

    void clear() {
        while (!held_.empty()) drop_last();
    }

    void arrive(ThreadClock& clock, Nanoseconds when) const {
        for (Meeting* meeting : held_) meeting->arrive(clock, when);
    }

    void leave(ThreadClock& clock, Nanoseconds when) const {
        for (Meeting* meeting : held_) meeting->leave(clock, when);
    }

private:
    Vector<Meeting*> held_;
};

// The most locks, and the most variables in one task's depend clauses, that are followed.
constexpr std::size_t most_objects = 65'536;

}  // namespace peerscope::shim::critical
