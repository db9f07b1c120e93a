/* Work that takes no processor, and phases that record what the program itself saw of them. */
#pragma once

#include <peerscope.h>
#include <time.h>

#include "testing.h"

static long long overslept;
static long long phase_began;

/* The real-time clock, which time namespaces leave alone. */
static inline long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Returns how long it really took. */
static inline long long work(int milliseconds) {
    const long long began = nanoseconds();
    const struct timespec length = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    if (milliseconds > 0) nanosleep(&length, NULL);
    const long long took = nanoseconds() - began;
    __atomic_fetch_add(&overslept, took - milliseconds * 1000000LL, __ATOMIC_RELAXED);
    return took;
}

static inline void begin(const char* name) {
    MPI_Barrier(WORLD);
    overslept = 0;
    peerscope_phase_begin(name);
    phase_began = nanoseconds();
}

static inline void end(const char* name) {
    MPI_Barrier(WORLD);
    const long long seen[] = {nanoseconds() - phase_began, overslept};
    peerscope_phase_end();
    show_all(name, seen, 2);
}

#define PHASE(name) for (int open = (begin(name), 1); open; open = (end(name), 0))
