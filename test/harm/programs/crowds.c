/* crowds CASE COUNT [CASE COUNT]...: two ranks keep very many things of one kind alive at once.
 * Each shows a digest of what it has received, and the nanoseconds that the cases took. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "testing.h"
#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

static int rank, other, count;
static int* values;
static MPI_Request* requests;
static unsigned long long digest;

static void take_values(void) {
    for (int each = 0; each < count; each++) digest = digest * 1000003 + values[each];
}

static void post_or_send(void) {
    for (int each = 0; each < count; each++) {
        requests[each] = MPI_REQUEST_NULL;
        if (rank == 0) MPI_Irecv(values + each, 1, MPI_INT, other, 0, WORLD, requests + each);
    }
    MPI_Barrier(WORLD);
    /* The wait is then long enough to be looked into. */
    if (rank == 1) usleep(50000);
    for (int each = 0; rank == 1 && each < count; each++) {
        MPI_Send(&each, 1, MPI_INT, other, 0, WORLD);
    }
}

static void wait_for_all(void) {
    post_or_send();
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void wait_for_each(void) {
    post_or_send();
    for (int each = count - 1; each >= 0; each--) MPI_Wait(requests + each, MPI_STATUS_IGNORE);
}

static void* exchange(void* unused) {
    int got = 0;
    MPI_Sendrecv(&count, 1, MPI_INT, rank, 1, &got, 1, MPI_INT, rank, 1, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* Receives that are complete but not yet waited for, while other messages come and go. */
static void overtake_with_threads(void) {
    pthread_t thread = 0;
    pthread_create(&thread, NULL, exchange, NULL);
    pthread_join(thread, NULL);
    post_or_send();
    MPI_Wait(requests + count - 1, MPI_STATUS_IGNORE);
    for (int each = 0; each < count; each++) {
        int value = each;
        if (rank == 0) MPI_Recv(&value, 1, MPI_INT, other, 2, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) PMPI_Send(&value, 1, MPI_INT, other, 2, WORLD);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void start_persistent(void) {
    for (int each = 0; each < count; each++) {
        values[each] = each * rank;
        if (rank == 0) MPI_Recv_init(values + each, 1, MPI_INT, other, 0, WORLD, requests + each);
        if (rank == 1) MPI_Send_init(values + each, 1, MPI_INT, other, 0, WORLD, requests + each);
    }
    for (int each = 0; each < count; each++) {
        MPI_Start(requests + each);
        MPI_Wait(requests + each, MPI_STATUS_IGNORE);
    }
    for (int each = 0; each < count; each++) MPI_Request_free(requests + each);
}

static void start_collectives(void) {
    for (int each = 0; each < count; each++) {
        values[each] = each;
        MPI_Allreduce_init(MPI_IN_PLACE, values + each, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           requests + each);
    }
    for (int each = 0; each < count; each++) {
        MPI_Start(requests + each);
        MPI_Wait(requests + each, MPI_STATUS_IGNORE);
    }
    for (int each = 0; each < count; each++) MPI_Request_free(requests + each);
}

static void use_communicators(void) {
    MPI_Comm* copies = calloc(count, sizeof(MPI_Comm));
    for (int each = 0; each < count; each++) MPI_Comm_dup(WORLD, copies + each);
    for (int each = 0; each < count; each++) {
        MPI_Allreduce(&each, values + each, 1, MPI_INT, MPI_SUM, copies[each]);
        transfer(copies[each], 0, 1, 4);
    }
    for (int each = 0; each < count; each++) MPI_Comm_free(copies + each);
    free(copies);
}

static void use_windows(void) {
    MPI_Win* windows = calloc(count, sizeof(MPI_Win));
    for (int each = 0; each < count; each++) {
        int* cell = NULL;
        MPI_Win_allocate_shared(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_SELF, &cell,
                                windows + each);
        MPI_Win_lock_all(0, windows[each]);
        MPI_Put(&each, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[each]);
        MPI_Get(values + each, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[each]);
        MPI_Win_unlock_all(windows[each]);
    }
    for (int each = 0; each < count; each++) MPI_Win_free(windows + each);
    free(windows);
}

static sem_t has_called, may_end;

static void* call_and_stay(void* value) {
    exchange(NULL);
    MPI_Alltoall(&count, 1, MPI_INT, value, 1, MPI_INT, MPI_COMM_SELF);
    sem_post(&has_called);
    sem_wait(&may_end);
    return NULL;
}

static void keep_threads(void) {
    pthread_t* threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    sem_init(&has_called, 0, 0);
    sem_init(&may_end, 0, 0);
    for (int each = 0; each < count; each++) {
        CHECK(pthread_create(threads + each, &small, call_and_stay, values + each) == 0);
        sem_wait(&has_called);
    }
    use_communicators();
    for (int each = 0; each < count; each++) sem_post(&may_end);
    for (int each = 0; each < count; each++) pthread_join(threads[each], NULL);
    free(threads);
}

static const struct {
    const char* name;
    void (*run)(void);
} cases[] = {{"waitall", wait_for_all},
             {"waits", wait_for_each},
             {"overtaken", overtake_with_threads},
             {"persistent", start_persistent},
             {"collectives", start_collectives},
             {"communicators", use_communicators},
             {"windows", use_windows},
             {"threads", keep_threads}};

int main(int argc, char** argv) {
    int provided = 0;
    int needs_threads = 0;
    for (int word = 1; word < argc; word += 2) {
        needs_threads |= !strcmp(argv[word], "overtaken") || !strcmp(argv[word], "threads");
    }
    MPI_Init_thread(&argc, &argv, needs_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
    const double began = MPI_Wtime();
    for (int word = 1; word + 1 < argc; word += 2) {
        int which = 0;
        while (strcmp(cases[which].name, argv[word]) != 0) CHECK(++which < COUNT_OF(cases));
        count = atoi(argv[word + 1]);
        values = calloc(count, sizeof *values);
        requests = calloc(count, sizeof(MPI_Request));
        cases[which].run();
        take_values();
        free(requests);
        free(values);
        MPI_Barrier(WORLD);
    }
    show("digest", (long long)(digest / 2));
    show("nanoseconds", (long long)((MPI_Wtime() - began) * 1e9));
    MPI_Finalize();
}
