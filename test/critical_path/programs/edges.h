/* What the programs that edges.py generates have in common. They run on 6 ranks. */
#pragma once

#include "stages.h"

#if OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Bcast_init MPIX_Bcast_init
#endif

enum { RANKS = 6, LARGE = 100000 };

static int rank, flag, which, count;
static int out[LARGE], in[LARGE];
static const int ones[RANKS] = {1, 1, 1, 1, 1, 1};
static const int places[RANKS] = {0, 1, 2, 3, 4, 5};
static MPI_Request request, requests[2];
static MPI_Message message;
static MPI_Status status;
static MPI_Comm reversed, half, inter, merged, ring, directed, grouped, later;
static MPI_Win window;
static MPI_Group alone[RANKS];

static long long worked[1000], entered[1000];
static int steps;

static inline void step(int milliseconds) {
    worked[steps] = work_ms(milliseconds);
    entered[steps++] = nanoseconds();
}

/* Counts of 1 for one rank, if there is such a rank, and of 0 for the others. */
static inline const int* only(int one) {
    static int counts[RANKS + 1][RANKS];
    if (one < 0) return counts[RANKS];
    counts[one][one] = 1;
    return counts[one];
}

static inline void start(void) {
    static char room[1 << 16];
    const int size = RANKS;
    const int periodic = 1;
    MPI_Group world;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Buffer_attach(room, sizeof room);
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPI_Intercomm_merge(inter, rank % 2, &merged);
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
    const int source = (rank + RANKS - 1) % RANKS;
    const int destination = (rank + 1) % RANKS;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &source, ones, 1, &destination, ones, MPI_INFO_NULL, 0,
                                   &directed);
    MPI_Comm_group(WORLD, &world);
    MPI_Comm_create_group(WORLD, world, 0, &grouped);
    MPI_Comm_idup(WORLD, &later, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int each = 0; each < RANKS; each++) MPI_Group_incl(world, 1, &each, &alone[each]);
    int* memory = NULL;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
}

static inline void finish(void) {
    MPI_Win_free(&window);
    show_all("worked", worked, steps);
    show_all("entered", entered, steps);
    MPI_Finalize();
}
