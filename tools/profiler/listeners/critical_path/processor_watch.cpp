#include "tools/profiler/listeners/critical_path/processor_watch.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "common/base/kernel_file.h"

namespace peerscope::shim::critical {
namespace {

// The processor's clock is much cheaper than the file, which a thread that runs on need not read.
constexpr Nanoseconds least_idle_time = 100'000;

std::atomic<bool> was_hidden{false};

// A descriptor kept for each thread would count against the application's.
Nanoseconds waited_so_far() {
    return scheduling_in(KernelFile("/proc/thread-self/schedstat")).queued;
}

}  // namespace

Nanoseconds ProcessorWatch::look(Nanoseconds when) {
    const Nanoseconds before = std::exchange(looked_at_, when);
    if (accounted_ == hidden) return 0;
    const Nanoseconds ran_before = std::exchange(ran_, read_clock(CLOCK_THREAD_CPUTIME_ID));
    if (before == 0) {
        accounted_ = waited_so_far();
        if (accounted_ == hidden) was_hidden = true;
        return 0;
    }
    idle_ += (when - before) - (ran_ - ran_before);
    if (idle_ < least_idle_time) return 0;
    // What the thread has waited since `when` is left for the next look.
    const Nanoseconds waited =
        std::clamp<Nanoseconds>(waited_so_far() - accounted_, 0, std::exchange(idle_, 0));
    accounted_ += waited;
    return waited;
}

bool ProcessorWatch::is_shown() { return !was_hidden; }

}  // namespace peerscope::shim::critical
