// SIGSTOP cannot be caught, and a handler for SIGCONT would cut the application's sleeps short. But
// Linux makes sigtimedwait fail with EINTR after a stop, even with no handler and no signal to wait
// for. So a thread does nothing else.
#include "tools/profiler/listeners/lifecycle/suspension.h"

#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "tools/profiler/listeners/listeners.h"

namespace peerscope::shim {
namespace {

// A suspend is dated at most this much too early.
constexpr Nanoseconds period = 20'000'000;

long times_put_to_sleep() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

void* watch(void* /*unused*/) {
    sigset_t no_signal;
    sigemptyset(&no_signal);
    const timespec timeout{0, period};
    Nanoseconds awake = monotonic_clock();
    long sleeps = times_put_to_sleep();
    for (;;) {
        const bool interrupted = sigtimedwait(&no_signal, nullptr, &timeout) < 0 && errno == EINTR;
        const Nanoseconds before = std::exchange(awake, monotonic_clock());
        const long earlier_sleeps = std::exchange(sleeps, times_put_to_sleep());
        // A stop between two waits shows as a second sleep. A busy machine only delays the first.
        const bool slept_twice = sleeps - earlier_sleeps > 1 && awake - before > 5 * period;
        if (!interrupted && !slept_twice) continue;
        announce({Event::suspend, before, awake, nullptr});
        announce({Event::resume, awake, awake, nullptr});
        awake = monotonic_clock();
        sleeps = times_put_to_sleep();
    }
    return nullptr;
}

}  // namespace

void watch_for_suspension() {
    if (const int error = start_background_thread(watch, nullptr)) {
        add_caveat("Suspends and resumes are missing: %s.", std::strerror(error));
    }
}

}  // namespace peerscope::shim
