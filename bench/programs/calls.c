/* What a profiler adds to single calls. One rank talks to itself, so no call polls.
 *
 *   calls count   under callgrind: dumps the instructions of CALLS calls of each routine
 *   calls time    prints the nanoseconds of an empty poll, and of a send with its receive
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <valgrind/callgrind.h>

#define WORLD MPI_COMM_WORLD

enum { CALLS = 1000, BATCHES = 101 };

/* Null if Open MPI has no Fortran bindings. */
__attribute__((weak)) void mpi_send_(void*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*,
                                     MPI_Fint*);
__attribute__((weak)) void mpi_test_(MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*);

static double out, in;
static int flag, which, one = 1, zero = 0, error;
static MPI_Request request, persistent;
/* After an empty MPI_Testany, eztrace 2.0 reads the request at index MPI_UNDEFINED. */
static MPI_Request padded[1 - MPI_UNDEFINED];
#define never padded[-MPI_UNDEFINED]
static MPI_Win window;
static MPI_Fint fortran_type, fortran_world, fortran_never;

/* Calls through PMPI prepare and tidy up. They cost the same with any profiler. */
static void send(void) { PMPI_Send(&out, 1, MPI_DOUBLE, 0, 0, WORLD); }
static void receive(void) { PMPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); }
static void post(void) { PMPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &request); }
static void complete(void) { PMPI_Wait(&request, MPI_STATUS_IGNORE); }

#define OPERATIONS(X)                                                                              \
    X(Testany, MPI_Testany(1, &never, &which, &flag, MPI_STATUS_IGNORE))                           \
    X(Iprobe, MPI_Iprobe(0, 5, WORLD, &flag, MPI_STATUS_IGNORE))                                   \
    X(Send, MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, WORLD); receive())                                 \
    X(Isend, MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, WORLD, &request); receive(); complete())         \
    X(Recv, send(); MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE))                  \
    X(Irecv, MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &request); send(); complete())             \
    X(Wait, post(); send(); MPI_Wait(&request, MPI_STATUS_IGNORE))                                 \
    X(Start, MPI_Start(&persistent); send(); PMPI_Wait(&persistent, MPI_STATUS_IGNORE))            \
    X(Sendrecv,                                                                                    \
      MPI_Sendrecv(&out, 1, MPI_DOUBLE, 0, 0, &in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE)) \
    X(Bcast, MPI_Bcast(&out, 1, MPI_DOUBLE, 0, WORLD))                                             \
    X(Allreduce, MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, WORLD))                          \
    X(Alltoall, MPI_Alltoall(&out, 1, MPI_DOUBLE, &in, 1, MPI_DOUBLE, WORLD))                      \
    X(Alltoallv,                                                                                   \
      MPI_Alltoallv(&out, &one, &zero, MPI_DOUBLE, &in, &one, &zero, MPI_DOUBLE, WORLD))           \
    X(Put, MPI_Put(&out, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window))                              \
    X(Get, MPI_Get(&in, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window))                               \
    X(Fortran_Test, mpi_test_(&fortran_never, &flag, MPI_F_STATUS_IGNORE, &error))                 \
    X(Fortran_Send, mpi_send_(&out, &one, &fortran_type, &zero, &zero, &fortran_world, &error);    \
      receive())

#define DEFINE(name, statements) \
    static void do_##name(void) { statements; }
OPERATIONS(DEFINE)

static void send_and_receive(void) {
    MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void repeat(void (*operation)(void)) {
    for (int i = 0; i < CALLS; i++) operation();
}

static void count(const char* name, void (*operation)(void)) {
    if (mpi_send_ == NULL && strncmp(name, "Fortran", strlen("Fortran")) == 0) return;
    repeat(operation);
    CALLGRIND_TOGGLE_COLLECT;
    repeat(operation);
    CALLGRIND_TOGGLE_COLLECT;
    CALLGRIND_DUMP_STATS_AT(name);
}

/* The fastest batch: the others lost their core or their cache. */
static double nanoseconds_of(void (*operation)(void)) {
    double least = 1e9;
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = PMPI_Wtime();
        repeat(operation);
        const double seconds = PMPI_Wtime() - start;
        if (seconds < least) least = seconds;
    }
    return least / CALLS * 1e9;
}

int main(int words, char** word) {
    void* memory = NULL;
    MPI_Init(&words, &word);
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 9, WORLD, &never);
    if (words > 1 && strcmp(word[1], "count") == 0) {
        MPI_Recv_init(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &persistent);
        MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, &memory, &window);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
        fortran_type = MPI_Type_c2f(MPI_DOUBLE);
        fortran_world = MPI_Comm_c2f(WORLD);
        fortran_never = MPI_Request_c2f(never);
        CALLGRIND_START_INSTRUMENTATION;
#define COUNT(name, statements) count(#name, do_##name);
        OPERATIONS(COUNT)
        CALLGRIND_STOP_INSTRUMENTATION;
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    } else {
        printf("poll %.2f\n", nanoseconds_of(do_Testany));
        printf("message %.2f\n", nanoseconds_of(send_and_receive));
    }
    MPI_Send(&out, 1, MPI_DOUBLE, 0, 9, WORLD);
    MPI_Wait(&never, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
