#include "tools/profiler/listeners/critical_path/processor_watch.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace peerscope::shim::critical {
namespace {

// The processor's clock is much cheaper than the file, which a thread that runs on need not read.
constexpr Nanoseconds least_idle_time = 100'000;

std::atomic<bool> was_hidden{false};

// -1 if it cannot be read. A descriptor for each thread would count against the application's.
Nanoseconds waited_so_far() {
    const int error = errno;
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    std::array<char, 96> line{};
    const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    const bool is_read = file >= 0 && read(file, line.data(), line.size() - 1) > 0;
    if (file >= 0) close(file);
    char* rest = line.data();
    std::array<Nanoseconds, 3> numbers{};
    for (Nanoseconds& number : numbers) number = std::strtoll(rest, &rest, 10);
    pthread_setcancelstate(cancelling, &cancelling);
    errno = error;
    // A kernel that keeps no such account shows zeros, though this thread has had a turn.
    const auto [ran, waited, turns] = numbers;
    return is_read && turns > 0 ? waited : -1;
}

}  // namespace

Nanoseconds ProcessorWatch::look(Nanoseconds when) {
    const Nanoseconds before = std::exchange(looked_at_, when);
    if (accounted_ < 0) return 0;
    const Nanoseconds ran_before = std::exchange(ran_, read_clock(CLOCK_THREAD_CPUTIME_ID));
    if (before == 0) {
        accounted_ = waited_so_far();
        if (accounted_ < 0) was_hidden = true;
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
