/* Phases that record what the program itself saw of them, for answers.py.
 *
 * A phase is a series of stages. Its dependences must be such that no work of a stage can start
 * before all work of the last one has ended, and that threads do not wait within a stage. */
#pragma once

#include <peerscope.h>
#include <string.h>

#include "stopwatch.h"

#ifdef _OPENMP
#include <omp.h>
#define THREAD omp_get_thread_num()
enum { THREADS = 2 };
#else
#define THREAD 0
enum { THREADS = 1 };
#endif

enum { STAGES = 4, UNIT = 100 };

/* The phase's length, then the work of each thread in each stage. */
static long long seen[1 + THREADS * STAGES];

static inline void count_work(int stage, long long time) {
    seen[1 + THREAD * STAGES + stage] += time;
}

static inline void work(int stage, int units) { count_work(stage, work_ms((long)units * UNIT)); }

static inline void begin(const char* name) {
    memset(seen, 0, sizeof seen);
    MPI_Barrier(WORLD);
    peerscope_phase_begin(name);
    seen[0] = -nanoseconds();
}

static inline void end(const char* name) {
    MPI_Barrier(WORLD);
    seen[0] += nanoseconds();
    peerscope_phase_end();
    show_all(name, seen, COUNT_OF(seen));
}

#define PHASE(name) for (int open = (begin(name), 1); open; open = (end(name), 0))
