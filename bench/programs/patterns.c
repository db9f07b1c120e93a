/* patterns PATTERN ROUNDS: the mean time of one MPI call on rank 0, flushes included. On one rank
 * the messages go to the rank itself. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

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

int main(int count, char** words) {
    int ranks = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    peer = ranks - 1 - rank;
    int (*pattern)(void) = allreduce;
    if (strcmp(words[1], "blocking") == 0) pattern = blocking;
    if (strcmp(words[1], "nonblocking") == 0) pattern = nonblocking;
    MPI_Barrier(WORLD);
    long calls = 0;
    const double start = PMPI_Wtime();
    for (long left = strtol(words[2], NULL, 10); left > 0; left--) calls += pattern();
    const double seconds = PMPI_Wtime() - start;
    if (rank == 0) printf("calls %ld nanoseconds %.1f\n", calls, 1e9 * seconds / (double)calls);
    MPI_Finalize();
    return 0;
}
