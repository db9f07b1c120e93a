// One living rank. The kernel samples its running threads; the blocked ones are looked at from
// here.
#pragma once

#include <memory>

#include "common/collector/watched_rank.h"
#include "common/sampler/thread_probe.h"
#include "tools/stacks/clock_event.h"
#include "tools/stacks/findings.h"

namespace peerscope {

struct RankThread {
    RankThread(ProcNumbers own_numbers, int own_id, OwnUse& own)
        : numbers(own_numbers),
          id(own_id),
          scheduling(numbers, "schedstat", own),
          call(numbers, "syscall", own) {}

    ProcNumbers numbers;
    int id;  // for system calls
    ThreadFile scheduling;
    ThreadFile call;

    Scheduling totals{0, 0};
    Nanoseconds looked_at = 0;
    Nanoseconds worked_at = 0;  // when it was last found busy; 0 if it never was
    Nanoseconds young_until = 0;
    double load = 0;          // its recent share of a processor
    Nanoseconds blocked = 0;  // that no stack stands for yet
    bool is_stopped = false;

    std::unique_ptr<ClockEvent> event;
    bool needs_promptness = false;  // its stack is not all in a sample's copy
    bool has_ended = false;

    [[nodiscard]] bool may_work(Nanoseconds now) const {
        return worked_at != 0 || now < young_until;
    }
};

class SampledRank {
public:
    // Takes over the rank's shared memory.
    SampledRank(int file, Findings& findings, Unwinder& unwinder);

    // Nothing else may be called unless this is true.
    [[nodiscard]] bool usable() const { return space_.has_value(); }

    [[nodiscard]] std::int32_t number() const { return watched_.origin().rank; }
    [[nodiscard]] Nanoseconds began() const { return began_; }
    std::map<int, RankThread>& threads() { return threads_; }

    // Takes in a thread's samples. Each counts `scale` times. Returns how many there were.
    int drain(RankThread& thread, double scale);

    // Finds new threads, and the stacks of blocked ones. Idle ones are left out most times, unless
    // `at_all`. Time before `since` is not counted.
    void look(Nanoseconds since, bool at_all);

    // Whether the kernel refuses this rank for a reason of the rank's own.
    bool is_closed_or_gone() { return !is_open_to_us() || !space_->is_there(); }

    // For a rank that has left.
    void finish();

private:
    bool is_open_to_us();
    void list_threads();
    void find_python();
    void look_at(RankThread& thread, Nanoseconds since);
    bool find_blocked_stack(RankThread& thread, const KernelFile& call, Doing doing);
    void sample_without_event(RankThread& thread, Nanoseconds ran);
    Unwound& unwind(const ThreadState& state);
    [[nodiscard]] std::uint8_t state_of(const RankThread& thread) const;
    void count(const LastStack& seen, Nanoseconds time);

    Findings& findings_;
    Unwinder& unwinder_;
    WatchedRank watched_;
    RankFindings* found_ = nullptr;
    ProcNumbers first_{};
    std::string folder_;
    OwnNumbers own_numbers_;
    OwnUse reads_{};
    std::optional<AddressSpace> space_;
    std::optional<PythonFrames> python_;
    std::map<int, RankThread> threads_;
    nlink_t links_ = 0;  // of its folder of threads, when that was last listed
    Nanoseconds began_ = 0;
    unsigned looks_ = 0;
    Nanoseconds listed_at_ = 0;
    Nanoseconds checked_at_ = 0;
    bool is_closed_ = false;
};

}  // namespace peerscope
