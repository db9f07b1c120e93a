// Short-lived processes that share the application's memory. They raise no SIGCHLD, run no fork
// handler and copy no page, and wait() does not find them.
#pragma once

#include <pthread.h>

#include <csignal>

namespace peerscope {

// The C library's clone() under its other name, which no sanitizer intercepts. ThreadSanitizer
// takes any clone for a fork, and resets its state in the memory that the child shares.
int unwatched_clone(int (*function)(void*), void* stack, int flags, void* argument,
                    ...) asm("__clone");

// Blocks all of the thread's signals for a while. What it starts meanwhile inherits that.
class SignalsBlocked {
public:
    SignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

// Runs `work` in such a process, with a copy of the descriptors, while the thread waits. Returns
// its result from 0 to 255, or -1 if the system refuses.
int run_in_helper(int (*work)(void*), void* context);

// Runs `work`, which needs up to two descriptors for a moment, even if the application has used up
// its own. Then it must not use the standard streams.
void with_descriptors(void (*work)(void*), void* context);

template <typename Work>
void with_descriptors(Work work) {
    with_descriptors([](void* self) { (*static_cast<Work*>(self))(); }, &work);
}

}  // namespace peerscope
