/* Legal programs that a careless passing of clocks would hang or change. Each checks its results.
 */
#include <pthread.h>

#include "testing.h"

enum { THREADS = 3, ROUNDS = 200 };
static int rank, ranks, next, previous;

static void cancelled_and_freed_receives(void) {
    static int freed;
    int value = rank;
    int cancelled = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&freed, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Barrier(WORLD);

    MPI_Irecv(&freed, 1, MPI_INT, previous, 1, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Isend(&rank, 1, MPI_INT, next, 1, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 1, previous, 1, WORLD, &status);
    CHECK(value == previous && status.MPI_SOURCE == previous && status.MPI_TAG == 1);
}

static void wildcards_see_nothing_of_ours(void) {
    int found = 1;
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Barrier(WORLD);
}

/* Each rank blocks in MPI_Recv before it completes the collectives, and frees their communicator.
 */
static void collectives_complete_in_any_order(void) {
    MPI_Comm copy = named_copy(WORLD, "copy");
    MPI_Comm later = MPI_COMM_NULL;
    MPI_Request requests[3];
    int sum = 0;
    int token = 0;
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copy, &requests[0]);
    MPI_Ibarrier(WORLD, &requests[1]);
    MPI_Comm_idup(WORLD, &later, &requests[2]);
    if (rank > 0) MPI_Recv(&token, 1, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < 3; at++) MPI_Wait(&requests[(at + rank) % 3], MPI_STATUS_IGNORE);
    if (next > 0) MPI_Send(&token, 1, MPI_INT, next, 2, WORLD);
    CHECK(sum == ranks * (ranks - 1) / 2);

    MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, 0, later, &requests[0]);
    MPI_Issend(&rank, 1, MPI_INT, next, 0, later, &requests[1]);
    MPI_Comm_free(&later);
    MPI_Comm_free(&copy);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(token == previous);
}

static void buffered_sends_restart(void) {
    static char room[1 << 20];
    static char data[100000];
    void* detached = NULL;
    int size = 0;
    MPI_Request request;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend_init(data, sizeof data, MPI_BYTE, next, 3, WORLD, &request);
    for (int round = 0; round < 4; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    for (int round = 0; round < 4; round++) {
        MPI_Recv(data, sizeof data, MPI_BYTE, previous, 3, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Buffer_detach(&detached, &size);
}

static void errors_return(void) {
    MPI_Comm copy = named_copy(WORLD, "errors");
    int values[2] = {0, 0};
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(values, 1, MPI_INT, ranks, 0, copy) != MPI_SUCCESS);
    if (rank == 0) CHECK(MPI_Bcast(values, 1, MPI_INT, ranks, copy) != MPI_SUCCESS);
    CHECK(MPI_Alltoallv(values, NULL, NULL, MPI_INT, &values[1], NULL, NULL, MPI_INT, copy) !=
          MPI_SUCCESS);
    MPI_Send(values, 2, MPI_INT, next, 0, copy);
    CHECK(MPI_Recv(values, 1, MPI_INT, previous, 0, copy, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
}

static void* share_one_tag(void* own) {
    long long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int got = 0;
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, round % 2 ? previous : MPI_ANY_SOURCE, 4, WORLD, &requests[0]);
        MPI_Issend(&round, 1, MPI_INT, next, 4, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (round % 50 == 0) MPI_Barrier(*(MPI_Comm*)own);
        sum += got;
    }
    return (void*)sum;
}

static void threads(void) {
    pthread_t running[THREADS];
    MPI_Comm own[THREADS];
    long long total = 0;
    for (int at = 0; at < THREADS; at++) own[at] = named_copy(WORLD, "thread");
    for (int at = 0; at < THREADS; at++)
        pthread_create(&running[at], NULL, share_one_tag, &own[at]);
    for (int at = 0; at < THREADS; at++) {
        void* sum = NULL;
        pthread_join(running[at], &sum);
        total += (long long)sum;
    }
    CHECK(total == THREADS * ROUNDS * (ROUNDS - 1) / 2);
}

static int barrier_on_delete(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(WORLD);
}

static void callbacks_communicate(void) {
    MPI_Comm copy = named_copy(WORLD, "attributes");
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, barrier_on_delete, &key, NULL);
    MPI_Comm_set_attr(copy, key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free(&copy);
}

int main(int argc, char** argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    if (rank == 1) MPI_Pcontrol(0);

    cancelled_and_freed_receives();
    wildcards_see_nothing_of_ours();
    collectives_complete_in_any_order();
    buffered_sends_restart();
    errors_return();
    threads();
    callbacks_communicate();
    MPI_Finalize();
}
