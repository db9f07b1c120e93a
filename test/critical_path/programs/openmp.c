/* Two threads on each rank. */
#include <omp.h>

#include "stages.h"

static void regions(void) {
    PHASE("equal") {
#pragma omp parallel
        work(0, 1);
    }
    PHASE("uneven") {
#pragma omp parallel
        work(0, 1 + 2 * omp_get_thread_num());
    }
    PHASE("serial") {
        work(0, 1);
#pragma omp parallel
        work(1, 1);
    }
    PHASE("barrier") {
#pragma omp parallel
        for (int turn = 0; turn < 2; turn++) {
            work(turn, turn == omp_get_thread_num());
#pragma omp barrier
        }
    }
}

static void locks(void) {
    PHASE("critical") {
#pragma omp parallel
#pragma omp critical
        work(omp_get_thread_num(), 1);
    }
    omp_lock_t lock;
    omp_init_lock(&lock);
    PHASE("lock") {
#pragma omp parallel
        {
            omp_set_lock(&lock);
            work(omp_get_thread_num(), 1);
            omp_unset_lock(&lock);
        }
    }
    omp_destroy_lock(&lock);
}

static int started;

static void announced_work(int stage) {
    __atomic_store_n(&started, 1, __ATOMIC_RELEASE);
    work(stage, 1);
}

/* Keeps this thread from running the task itself. */
static void until_started(int stage) {
    const long long began = nanoseconds();
    const struct timespec moment = {0, 100000};
    while (!__atomic_exchange_n(&started, 0, __ATOMIC_ACQUIRE)) nanosleep(&moment, NULL);
    count_work(stage, nanoseconds() - began);
}

static void tasks(void) {
    static int variable;
    PHASE("tasks") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task
            announced_work(0);
            until_started(0);
#pragma omp task
            work(0, 1);
        }
    }
    PHASE("task creation") {
#pragma omp parallel
#pragma omp single
        {
            work(0, 1);
#pragma omp task
            announced_work(1);
            until_started(1);
        }
    }
    PHASE("taskwait") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task
            announced_work(0);
            until_started(0);
#pragma omp taskwait
            work(1, 1);
        }
    }
    PHASE("taskgroup") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp taskgroup
            {
#pragma omp task
                announced_work(0);
                until_started(0);
            }
            work(1, 1);
        }
    }
    PHASE("dependence") {
#pragma omp parallel
#pragma omp single
        {
#pragma omp task depend(out : variable)
            announced_work(0);
            until_started(0);
#pragma omp task depend(in : variable) if (0)
            work(1, 1 + variable);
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
                work(0, 1);
            }
            for (int reader = 0; reader < 2; reader++) {
#pragma omp task depend(in : variable)
                work(1, omp_get_thread_num() == writer ? 1 : 2);
            }
        }
    }
}

static void hybrid(int rank) {
    PHASE("uneven ranks and threads") {
#pragma omp parallel
        work(0, (1 + rank) * (1 + omp_get_thread_num()));
    }
    /* All threads work as much, but one rank is twice as long outside MPI. */
    PHASE("one rank in turn") {
#pragma omp parallel
        if (rank == 0) {
#pragma omp critical
            work(omp_get_thread_num(), 2);
        } else {
            work(0, 2);
        }
    }
    PHASE("chain of critical sections") {
        for (int turn = 0; turn < 2; turn++) {
#pragma omp parallel
#pragma omp critical
            work(2 * turn + omp_get_thread_num(), turn == rank);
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
    work_ms(1);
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
