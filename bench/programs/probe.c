/* probe single|multiple N OPERATION...
 *
 * Runs each operation N and then 2N times, with rank 0 under callgrind counting inside the call
 * only. Rank 0 enters a call once every other rank has gone idle, so whatever it needs has already
 * arrived and it never polls. The ranks agree on that through a mapped file, not through MPI. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define WORLD MPI_COMM_WORLD
#define COUNTED(call)             \
    do {                          \
        CALLGRIND_TOGGLE_COLLECT; \
        call;                     \
        CALLGRIND_TOGGLE_COLLECT; \
    } while (0)

enum { MAX_RANKS = 256, WARM_UP = 32, UNUSED_TAG = 99 };

static struct {
    atomic_long turn;
    atomic_long idle[MAX_RANKS];
} * board;
static int rank;
static int ranks;
static double out[MAX_RANKS];
static double in[MAX_RANKS];
static MPI_Request persistent;
static MPI_Request request;
static MPI_Win window;

/* With mpi_yield_when_idle, Open MPI calls this each time a poll finds nothing. */
int sched_yield(void) {
    if (board) board->idle[rank]++;
    return usleep(30);
}

static void wait_until_the_others_idle(void) {
    long before[MAX_RANKS] = {0};
    for (int peer = 1; peer < ranks; peer++) before[peer] = board->idle[peer];
    for (int peer = 1; peer < ranks; peer++) {
        while (board->idle[peer] < before[peer] + 2) sched_yield();
    }
}

static void take_turn(void) {
    static long turn;
    turn++;
    if (rank != 0) {
        while (board->turn < turn) sched_yield();
        return;
    }
    board->turn = turn;
    /* One sweep for each round of a tree algorithm, and a spare. The probe takes in what came. */
    for (int reach = 1; reach < 2 * ranks; reach *= 2) {
        int found = 0;
        wait_until_the_others_idle();
        MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    }
}

static void peer_receives(void) { MPI_Recv(in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); }
static void peer_sends(void) { MPI_Send(out, 1, MPI_DOUBLE, 0, 0, WORLD); }
static void peer_rests(void) {}

static void call_send(void) { COUNTED(MPI_Send(out, 1, MPI_DOUBLE, 1, 0, WORLD)); }

static void call_isend(void) {
    COUNTED(MPI_Isend(out, 1, MPI_DOUBLE, 1, 0, WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void call_start(void) {
    COUNTED(MPI_Start(&persistent));
    /* This send completes only by polling. */
    for (int done = 0; !done;) MPI_Request_get_status(persistent, &done, MPI_STATUS_IGNORE);
    COUNTED(MPI_Wait(&persistent, MPI_STATUS_IGNORE));
}

static void call_recv(void) {
    COUNTED(MPI_Recv(in, 1, MPI_DOUBLE, 1, 0, WORLD, MPI_STATUS_IGNORE));
}

static void call_irecv(void) {
    COUNTED(MPI_Irecv(in, 1, MPI_DOUBLE, 1, 0, WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void call_bcast(void) { COUNTED(MPI_Bcast(out, 1, MPI_DOUBLE, 0, WORLD)); }
static void call_allreduce(void) { COUNTED(MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD)); }
static void call_alltoall(void) {
    COUNTED(MPI_Alltoall(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, WORLD));
}
static void call_put(void) { COUNTED(MPI_Put(out, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window)); }
static void call_get(void) { COUNTED(MPI_Get(in, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window)); }

typedef struct {
    const char* name;
    void (*call)(void);
    void (*answer)(void); /* what rank 1 does meanwhile; null if every rank makes the call */
} Operation;

static const Operation operations[] = {
    {"Send", call_send, peer_receives},   {"Isend", call_isend, peer_receives},
    {"Start", call_start, peer_receives}, {"Recv", call_recv, peer_sends},
    {"Irecv", call_irecv, peer_sends},    {"Bcast", call_bcast, NULL},
    {"Allreduce", call_allreduce, NULL},  {"Alltoall", call_alltoall, NULL},
    {"Put", call_put, peer_rests},        {"Get", call_get, peer_rests},
};

static void measure(const Operation* operation, long calls) {
    for (int batch = 0; batch <= 2; batch++) {
        for (long i = 0; i < (batch ? batch * calls : WARM_UP); i++) {
            take_turn();
            if (rank == 0 || !operation->answer) {
                operation->call();
            } else if (rank == 1) {
                operation->answer();
            }
        }
        char label[32];
        snprintf(label, sizeof label, "%s %d", operation->name, batch);
        CALLGRIND_DUMP_STATS_AT(label);
    }
}

int main(int argc, char** argv) {
    if (argc < 4) return 2;
    const int level = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    const int file = open("board", O_RDWR | O_CREAT, 0600);
    if (provided != level || ranks < 2 || ranks > MAX_RANKS || ftruncate(file, sizeof *board)) {
        MPI_Abort(WORLD, 2);
    }
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    void* base = NULL;
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    MPI_Send_init(out, 1, MPI_DOUBLE, 1, 0, WORLD, &persistent);
    MPI_Barrier(WORLD);

    CALLGRIND_START_INSTRUMENTATION;
    for (int word = 3; word < argc; word++) {
        for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
            if (strcmp(argv[word], operations[i].name) != 0) continue;
            measure(&operations[i], strtol(argv[2], NULL, 10));
        }
    }
    CALLGRIND_STOP_INSTRUMENTATION;

    MPI_Request_free(&persistent);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
