// SIGSTOP cannot be caught, and a handler for SIGCONT would cut the application's sleeps short. But
// Linux makes sigtimedwait fail with EINTR after a stop, even with no handler and no signal to wait
// for. So a thread does nothing else.
#include "tools/profiler/listeners/lifecycle/suspension.h"

#include <pthread.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "tools/profiler/core/job.h"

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
        announce({Lifecycle::suspend, before, awake, nullptr});
        announce({Lifecycle::resume, awake, awake, nullptr});
        awake = monotonic_clock();
        sleeps = times_put_to_sleep();
    }
    return nullptr;
}

}  // namespace

void watch_for_suspension() {
    // The thread inherits this mask, so it never takes a signal meant for the application.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    const int error = pthread_create(&thread, nullptr, watch, nullptr);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error == 0) {
        pthread_detach(thread);
    } else {
        add_caveat("Suspends and resumes are missing: %s.", std::strerror(error));
    }
}

}  // namespace peerscope::shim
