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

/* How long this thread has waited for a processor; 0 if the kernel does not say. */
static inline long long processor_wait(void) {
    char line[96] = "";
    char* rest = line;
    FILE* file = fopen("/proc/thread-self/schedstat", "r");
    if (file == NULL) return 0;
    CHECK(fgets(line, sizeof line, file) != NULL && fclose(file) == 0);
    CHECK(strtoll(line, &rest, 10) >= 0);
    return strtoll(rest, NULL, 10);
}

/* Stands for work. Returns the useful time: a busy machine makes the thread wait after its sleep.
 */
static inline long long work_ms(long milliseconds) {
    if (milliseconds == 0) return 0;
    const long long before = processor_wait();
    const long long time = sleep_ms(milliseconds);
    return time - (processor_wait() - before);
}

/* Shows how long something took at least and at most. */
static inline void show_bounds(const char* key, long long least, long long most) {
    const long long bounds[] = {least, most};
    show_all(key, bounds, 2);
}
