/* Two threads on each rank. */
#include <omp.h>

#include "timed.h"

enum { UNIT = 100 };

static void regions(void) {
    PHASE("equal") {
#pragma omp parallel
        work(UNIT);
    }
    PHASE("uneven") {
#pragma omp parallel
        work((1 + 2 * omp_get_thread_num()) * UNIT);
    }
    PHASE("serial") {
        work(UNIT);
#pragma omp parallel
        work(UNIT);
    }
    PHASE("barrier") {
#pragma omp parallel
        for (int turn = 0; turn < 2; turn++) {
            work(turn == omp_get_thread_num() ? UNIT : 0);
#pragma omp barrier
        }
    }
}

static void locks(void) {
    PHASE("critical") {
#pragma omp parallel
#pragma omp critical
        work(UNIT);
    }
    omp_lock_t lock;
    omp_init_lock(&lock);
    PHASE("lock") {
#pragma omp parallel
        {
            omp_set_lock(&lock);
            work(UNIT);
            omp_unset_lock(&lock);
        }
    }
    omp_destroy_lock(&lock);
}

static int started;

static void announced_work(void) {
    __atomic_store_n(&started, 1, __ATOMIC_RELEASE);
    work(UNIT);
}

/* Keeps this thread from running the task itself. The time that it takes counts as an error. */
static void until_started(void) {
    const long long began = nanoseconds();
    const struct timespec moment = {0, 100000};
    while (!__atomic_exchange_n(&started, 0, __ATOMIC_ACQUIRE)) nanosleep(&moment, NULL);
    __atomic_fetch_add(&overslept, nanoseconds() - began, __ATOMIC_RELAXED);
}

static void tasks(void) {
    static int variable;
    PHASE("tasks") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task
            announced_work();
            until_started();
#pragma omp task
            work(UNIT);
        }
    }
    PHASE("task creation") {
#pragma omp parallel
#pragma omp single
        {
            work(UNIT);
#pragma omp task
            announced_work();
            until_started();
        }
    }
    PHASE("taskwait") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task
            announced_work();
            until_started();
#pragma omp taskwait
            work(UNIT);
        }
    }
    PHASE("taskgroup") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp taskgroup
            {
#pragma omp task
                announced_work();
                until_started();
            }
            work(UNIT);
        }
    }
    PHASE("dependence") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task depend(out : variable)
            announced_work();
            until_started();
#pragma omp task depend(in : variable) if (0)
            work(UNIT + variable);
        }
    }
    /* One of the two readers runs on the thread that did not write. It is the longer one. */
    PHASE("readers") {
        static int writer;
#pragma omp parallel
#pragma omp single
        {
#pragma omp task depend(out : variable)
            {
                writer = omp_get_thread_num();
                work(UNIT);
            }
            for (int reader = 0; reader < 2; reader++) {
#pragma omp task depend(in : variable)
                work(omp_get_thread_num() == writer ? UNIT : 2 * UNIT);
            }
        }
    }
}

static void hybrid(int rank) {
    PHASE("uneven ranks and threads") {
#pragma omp parallel
        work((1 + rank) * (1 + omp_get_thread_num()) * UNIT);
    }
    PHASE("chain of critical sections") {
        for (int turn = 0; turn < 2; turn++) {
#pragma omp parallel
#pragma omp critical
            work(turn == rank ? UNIT : 0);
            MPI_Barrier(WORLD);
        }
    }
}

/* Many short tasks of all kinds, whose sum shows that each ran once. */
static long crowd(void) {
    long sums[8] = {0};
    long total = 0;
#pragma omp parallel
#pragma omp single
    for (int index = 0; index < 5000; index++) {
#pragma omp task depend(inout : sums[index % 8])
        {
#pragma omp parallel num_threads(2)
#pragma omp single
            sums[index % 8] += index;
        }
#pragma omp task untied
        {
#pragma omp taskyield
#pragma omp critical
            total++;
        }
    }
    for (int index = 0; index < 8; index++) total += sums[index];
    return total;
}

int main(int argc, char** argv) {
    int provided = 0;
    /* OpenMP starts before MPI does. */
#pragma omp parallel
    work(1);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    if (argc > 1) {
        hybrid(world_rank());
    } else {
        regions();
        locks();
        tasks();
        show("crowd", crowd());
    }
    MPI_Finalize();
}
