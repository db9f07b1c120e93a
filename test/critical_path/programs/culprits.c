/* On 4 ranks. In each function one rank is slow, between the two calls that bear its name. */
#include "stopwatch.h"

enum { RANKS = 4, STEPS = 6 };

static int rank, out, in[2], flag;

/* Ranks 1 and 2 only pass the delay on. */
static void chain(void) {
    MPI_Barrier(WORLD); /* chain */
    if (rank > 0) MPI_Recv(in, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    work_ms(rank == 0 ? 300 : 1);
    if (rank + 1 < RANKS) MPI_Send(&out, 1, MPI_INT, rank + 1, 0, WORLD); /* chain */
}

/* Rank 0 is no neighbour of rank 2, and waits while its own neighbours work. */
static void ring(void) {
    const int peers[] = {(rank + 1) % RANKS, (rank + RANKS - 1) % RANKS};
    MPI_Request requests[4];
    MPI_Barrier(WORLD);
    for (int step = 0; step < STEPS; step++) {
        for (int side = 0; side < 2; side++)
            MPI_Irecv(in + side, 1, MPI_INT, peers[side], 1, WORLD, requests + side); /* ring */
        work_ms(rank == 2 ? 100 : 50);
        for (int side = 0; side < 2; side++)
            MPI_Isend(&out, 1, MPI_INT, peers[side], 1, WORLD, requests + 2 + side); /* ring */
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
}

/* The longest stretch, and the one that the others wait through, is the same on all ranks. */
static void hidden(void) {
    MPI_Barrier(WORLD); /* hidden */
    work_ms(rank == 1 ? 200 : 0);
    MPI_Iprobe(0, 2, WORLD, &flag, MPI_STATUS_IGNORE); /* hidden */
    work_ms(300);
    MPI_Allreduce(&out, in, 1, MPI_INT, MPI_SUM, WORLD);
}

/* In all, no rank is slower than another. */
static void in_turns(void) {
    for (int step = 0; step < RANKS; step++) {
        MPI_Request request;
        MPI_Barrier(WORLD); /* in_turns */
        work_ms(rank == step ? 100 : 0);
        MPI_Iallreduce(&out, in, 1, MPI_INT, MPI_SUM, WORLD, &request); /* in_turns */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void polled(void) {
    MPI_Request request;
    MPI_Barrier(WORLD); /* polled */
    work_ms(rank == 3 ? 200 : 0);
    MPI_Ibcast(&out, 1, MPI_INT, 3, WORLD, &request); /* polled */
    for (flag = 0; !flag;) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}

static void at_the_end(void) {
    MPI_Barrier(WORLD); /* at_the_end */
    work_ms(rank == 3 ? 200 : 0);
    MPI_Finalize(); /* at_the_end */
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    chain();
    if (argc == 1) {
        ring();
        hidden();
        in_turns();
        polled();
    }
    at_the_end();
    return 0;
}
