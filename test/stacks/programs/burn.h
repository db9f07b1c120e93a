/* Work of a known length, by the thread's own clock. */
#pragma once

#include <time.h>

#define APART __attribute__((noinline))

static inline double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A macro, so that the time is the caller's own, and on the caller's line. */
#define BURN(seconds)                                                          \
    for (double end_ = thread_seconds() + (seconds); thread_seconds() < end_;) \
        for (volatile int turn_ = 0; turn_ < 200000; turn_ = turn_ + 1) continue
