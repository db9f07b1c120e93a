/* shares CASE: a job whose time outside MPI is known. Each rank clocks its own stretches of work,
 * never an MPI call, and prints "share RANK PERCENT": the rest of its run, which was in MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 20, WINDOW = 32 };

static char out[LARGE], in[LARGE];
static int me, other;
static double worked;
static MPI_Request requests[2 * WINDOW];
static MPI_Win win;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void work(double microseconds) {
    const double start = now();
    double end = start;
    int readings = 1;
    for (; end - start < microseconds * 1e-6; readings++) end = now();
    /* The halves of the first and last reading that lie outside are work too. */
    worked += (end - start) * readings / (readings > 1 ? readings - 1 : 1);
}

static void post(int count, int bytes) {
    for (int at = 0; at < count; at++) {
        MPI_Irecv(in + (size_t)at * 64, bytes, MPI_CHAR, other, 0, WORLD, &requests[at]);
    }
    for (int at = 0; at < count; at++) {
        MPI_Isend(out, bytes, MPI_CHAR, other, 0, WORLD, &requests[count + at]);
    }
}

static void exchange(int bytes) {
    MPI_Sendrecv(out, bytes, MPI_CHAR, other, 0, in, bytes, MPI_CHAR, other, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void late_waitall(void) {
    work(me ? 3000 : 1000);
    post(1, 8);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void late_tests(unsigned pause) {
    work(me ? 6000 : 2000);
    post(1, 8);
    for (int done = 0; MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE), !done;) {
        if (pause) usleep(pause);
    }
}
static void test_loop(void) { late_tests(0); }
static void sleeping_loop(void) { late_tests(100); }

static void probe_loop(void) {
    work(me ? 3000 : 1000);
    MPI_Send(out, 8, MPI_CHAR, other, 0, WORLD);
    for (int found = 0; !found;) MPI_Iprobe(other, 0, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Recv(in, 8, MPI_CHAR, other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void overlap(void) {
    int done = 0;
    MPI_Irecv(in, 8, MPI_CHAR, other, 0, WORLD, requests);
    for (int step = 0; step < 100; step++) work(10), MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    MPI_Send(out, 8, MPI_CHAR, other, 0, WORLD);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void late_split(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    work(me ? 3000 : 1000);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_free(&comm);
}

static void large(void) { exchange(LARGE); }
static void large_and_work(void) { exchange(LARGE), work(100); }
static void medium_and_work(void) { exchange(10000), work(5); }
static void small(void) { exchange(16); }
static void small_and_work(void) { exchange(16), work(1); }

static void large_among_small(void) {
    for (int step = 0; step < 200; step++) exchange(16);
    exchange(LARGE), work(200);
}

static void persistent_large(void) {
    static int made;
    if (!made++) {
        MPI_Recv_init(in, LARGE, MPI_CHAR, other, 0, WORLD, requests);
        MPI_Send_init(out, LARGE, MPI_CHAR, other, 0, WORLD, requests + 1);
    }
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    work(100);
}

static void windows(void) {
    post(WINDOW, 16), MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
}
static void windows_and_work(void) { windows(), work(10); }

static void one_way(void) {
    if (me) MPI_Recv(in, 16, MPI_CHAR, other, 0, WORLD, MPI_STATUS_IGNORE);
    if (!me) MPI_Send(out, 16, MPI_CHAR, other, 0, WORLD);
}

static void small_sums(void) { MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD); }
static void large_sums(void) {
    MPI_Allreduce(out, in, LARGE / 8, MPI_DOUBLE, MPI_SUM, WORLD), work(200);
}

static void large_puts(void) {
    MPI_Put(out, LARGE, MPI_CHAR, other, 0, LARGE, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    work(50);
}

static const struct {
    const char* name;
    void (*step)(void);
} cases[] = {
#define CASE(name) \
    { #name, name }
    CASE(late_waitall),      CASE(test_loop),  CASE(sleeping_loop),  CASE(probe_loop),
    CASE(overlap),           CASE(late_split), CASE(large),          CASE(large_and_work),
    CASE(persistent_large),  CASE(large_sums), CASE(large_puts),     CASE(medium_and_work),
    CASE(large_among_small), CASE(small),      CASE(small_and_work), CASE(windows),
    CASE(windows_and_work),  CASE(one_way),    CASE(small_sums),
};

int main(int argc, char** argv) {
    void (*step)(void) = NULL;
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        if (argc == 1) puts(cases[at].name);
        if (argc > 1 && strcmp(argv[1], cases[at].name) == 0) step = cases[at].step;
    }
    if (step == NULL) return argc > 1;
    memset(out, 1, sizeof out);
    memset(in, 1, sizeof in);
    MPI_Init(&argc, &argv);
    const double start = now();
    MPI_Comm_rank(WORLD, &me);
    other = 1 - me;
    if (step == large_puts) {
        void* base = NULL;
        MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, WORLD, (void*)&base, &win);
        MPI_Win_fence(0, win);
    }
    /* Rank 0 doubles the batch until a second has passed. */
    for (long batch = 1; batch > 0; MPI_Bcast(&batch, 1, MPI_LONG, 0, WORLD)) {
        const double before = now();
        for (long count = 0; count < batch; count++) step();
        batch = now() - start > 1 ? 0 : now() - before < 0.05 ? 2 * batch : batch;
    }
    if (step == large_puts) MPI_Win_free(&win);
    printf("share %d %.2f\n", me, 100 * (1 - worked / (now() - start)));
    MPI_Finalize();
    return 0;
}
