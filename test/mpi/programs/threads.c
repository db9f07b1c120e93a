/* threads WAVES TURNS: on 2 ranks, waves of short-lived threads communicate at once, while the
 * main thread reads a pvar. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "pvars.h"

enum { THREADS = 4, RARELY = 100 };

static long turns;
static MPI_Win window;
static MPI_Comm own[THREADS];
static atomic_int running;

static void talk_to_the_other_rank(MPI_Comm comm) {
    const int peer = 1 - world_rank();
    int words[4] = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Sendrecv_replace(words, 4, MPI_INT, peer, 0, peer, 0, comm, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_INT, MPI_SUM, comm);
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_INT, words, 2, MPI_INT, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void* work(void* argument) {
    const MPI_Comm* comm = argument;
    const int thread = (int)(comm - own);
    const int rank = world_rank();
    static const int word = 1;
    double out = 0;
    double in = 0;
    MPI_Request persistent = MPI_REQUEST_NULL;
    MPI_Send_init(&out, 1, MPI_DOUBLE, rank, thread, WORLD, &persistent);
    for (long turn = 0; turn < turns; turn++) {
        MPI_Sendrecv(&out, 1, MPI_DOUBLE, rank, thread, &in, 1, MPI_DOUBLE, rank, thread, WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Start(&persistent);
        MPI_Recv(&in, 1, MPI_DOUBLE, rank, thread, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&persistent, MPI_STATUS_IGNORE);
        MPI_Put(&word, 1, MPI_INT, 1 - rank, thread, 1, MPI_INT, window);
        if (turn % RARELY == 0) talk_to_the_other_rank(*comm);
    }
    MPI_Request_free(&persistent);
    running--;
    return NULL;
}

static void watch(Pvar messages) {
    static unsigned long long highest;
    while (running) {
        unsigned long long counts[2];
        CHECK(MPI_T_pvar_read(session, messages.handle, counts) == MPI_SUCCESS);
        CHECK(counts[world_rank()] >= highest);
        highest = counts[world_rank()];
        sched_yield();
    }
}

int main(int argc, char** argv) {
    CHECK(argc == 3);
    turns = strtol(argv[2], NULL, 10);
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    open_session();
    const Pvar messages = started("pml_monitoring_messages_count", WORLD);
    int* base = NULL;
    MPI_Win_allocate_shared(THREADS * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base,
                            &window);
    MPI_Win_lock_all(0, window);

    for (long wave = strtol(argv[1], NULL, 10); wave > 0; wave--) {
        pthread_t threads[THREADS];
        running = THREADS;
        for (int i = 0; i < THREADS; i++) own[i] = named_copy(WORLD, "own");
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &own[i]);
        watch(messages);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS; i++) MPI_Comm_free(&own[i]);
    }

    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    show_pvar("messages", messages);
    close_session();
    MPI_Finalize();
    return 0;
}
