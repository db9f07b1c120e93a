/* The program's own view of time, against which the tests check the profiler's. */
#pragma once

#include <time.h>

#include "testing.h"

/* The real-time clock, which time namespaces leave alone. */
static inline long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Returns how long it really took. Nothing that peerscope does may cut a sleep short. */
static inline long long sleep_ms(long milliseconds) {
    const long long began = nanoseconds();
    const struct timespec length = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    CHECK(milliseconds == 0 || nanosleep(&length, NULL) == 0);
    return nanoseconds() - began;
}

/* Shows how long something took at least and at most. */
static inline void show_bounds(const char* key, long long least, long long most) {
    const long long bounds[] = {least, most};
    show_all(key, bounds, 2);
}
