// Has the kernel copy a thread's registers and the top of its stack, each time that the thread has
// run for a period. The thread gets no signal, and a sample that falls in the kernel is dropped.
#pragma once

#include <linux/perf_event.h>

#include "common/base/clock.h"
#include "tools/stacks/address_space.h"
#include "tools/stacks/thread_state.h"

namespace peerscope {

class ClockEvent {
public:
    // The buffer has room for so many.
    static constexpr int samples = 4;

    // What one counts against the user's locked memory.
    static std::size_t locked_bytes();

    // If `is_prompt`, file() becomes readable at each sample.
    ClockEvent(int thread, Nanoseconds period, bool is_prompt);
    ClockEvent(const ClockEvent&) = delete;
    ClockEvent& operator=(const ClockEvent&) = delete;
    ~ClockEvent();

    // An errno value. Nothing else may be called unless both are 0.
    [[nodiscard]] int error_in_opening() const { return file_ < 0 ? error_ : 0; }
    [[nodiscard]] int error_in_mapping() const { return file_ < 0 ? 0 : error_; }

    [[nodiscard]] int file() const { return file_; }
    [[nodiscard]] bool is_prompt() const { return is_prompt_; }
    [[nodiscard]] Nanoseconds period() const { return period_; }
    void set_period(Nanoseconds period);

    [[nodiscard]] bool has_news() const;
    // Visits each sample with the time that it stands for, and tells `space` of new code.
    void drain(AddressSpace& space,
               const std::function<void(const ThreadState&, Nanoseconds)>& visit);

private:
    int file_ = -1;
    int error_ = 0;
    perf_event_mmap_page* head_ = nullptr;
    bool is_prompt_;
    Nanoseconds period_;
    // No sample stands for it yet. A period that is cut short at the end has had half its length.
    Nanoseconds owed_ = period_ / 2;
};

}  // namespace peerscope
