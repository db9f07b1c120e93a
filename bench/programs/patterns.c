/* patterns CALLS PATTERN...: the time of a call of 8 bytes at rank 0, in nanoseconds. The mean
 * includes the writing of buffers; the median of the batches leaves out those that lost their core.
 * On one rank the messages go to the rank itself. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { BATCHES = 201, WINDOW = 64 };

static int rank, peer;
static double out, in;

/* Each pattern returns how many calls it made. */
static int blocking(void) {
    if (rank == 0) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
    return 2;
}

static int nonblocking(void) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, peer, 0, WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, peer, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

static int allreduce(void) {
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return 1;
}

/* A window of sends, answered by one empty message. Only the sends count as calls. */
static int stream(void) {
    static double words[WINDOW];
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0) MPI_Isend(&words[i], 1, MPI_DOUBLE, 1, 0, WORLD, &requests[i]);
        if (rank == 1) MPI_Irecv(&words[i], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
    return WINDOW;
}

static int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

static void measure(const char* name, int (*pattern)(void), long calls) {
    double each[BATCHES];
    double mean = 0;
    long total = 0;
    MPI_Barrier(WORLD);
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = PMPI_Wtime();
        long made = 0;
        while (made * BATCHES < calls) made += pattern();
        each[batch] = 1e9 * (PMPI_Wtime() - start) / (double)made;
        mean += each[batch] / BATCHES;
        total += made;
    }
    qsort(each, BATCHES, sizeof *each, ascending);
    const double median = each[BATCHES / 2];
    if (rank != 0) return;
    printf("%s: median %.2f mean %.2f calls %ld rate %.4f\n", name, median, mean, total,
           1e3 / median);
}

int main(int count, char** words) {
    int ranks = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    peer = ranks - 1 - rank;
    for (int at = 2; at < count; at++) {
        int (*pattern)(void) = allreduce;
        if (strcmp(words[at], "blocking") == 0) pattern = blocking;
        if (strcmp(words[at], "nonblocking") == 0) pattern = nonblocking;
        if (strcmp(words[at], "stream") == 0) pattern = stream;
        measure(words[at], pattern, strtol(words[1], NULL, 10));
    }
    MPI_Finalize();
    return 0;
}
