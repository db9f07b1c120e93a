/* Latency and message rate between 2 ranks, for messages of 8 bytes. Each figure is the median of
 * many short batches, so that a batch which lost its core does not count. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

enum { BATCHES = 201, MESSAGES = 1024, WINDOW = 64 };

static int rank;

static void ping_pong(void) {
    double word = 0;
    for (int i = 0; i < MESSAGES; i++) {
        if (i % 2 == rank) {
            MPI_Send(&word, 1, MPI_DOUBLE, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/* Windows of nonblocking sends, each answered by one empty message. */
static void stream(void) {
    static double words[WINDOW];
    MPI_Request requests[WINDOW];
    for (int sent = 0; sent < MESSAGES; sent += WINDOW) {
        for (int i = 0; i < WINDOW; i++) {
            if (rank == 0) MPI_Isend(&words[i], 1, MPI_DOUBLE, 1, 0, WORLD, &requests[i]);
            if (rank == 1) MPI_Irecv(&words[i], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
    }
}

static int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

static double seconds_per_message(void (*batch)(void)) {
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        const double start = MPI_Wtime();
        batch();
        seconds[i] = MPI_Wtime() - start;
    }
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    return seconds[BATCHES / 2] / MESSAGES;
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    const double latency = seconds_per_message(ping_pong);
    const double gap = seconds_per_message(stream);
    if (rank == 0) printf("latency %.2f\nrate %.4f\n", latency * 1e9, 1e-6 / gap);
    MPI_Finalize();
    return 0;
}
