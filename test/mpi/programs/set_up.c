/* Makes communicators and windows in every way, on 4 ranks, and sends one message. */
#include "phases.h"

enum { TAG = 0, RANKS = 4 };

static void duplicate_and_wait(MPI_Comm* copy) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup(WORLD, copy, &request);
    int done = 0;
    while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void make_communicators(Pvar flush, int rank) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(WORLD, &all);
    PHASE(flush, MPI_Comm_dup, WORLD, &comm);
    PHASE(flush, MPI_Comm_dup_with_info, WORLD, MPI_INFO_NULL, &comm);
    duplicate_and_wait(&comm);
    end_phase(flush, "MPI_Comm_idup");
    PHASE(flush, MPI_Comm_split, WORLD, rank % 2, 0, &half);
    PHASE(flush, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    PHASE(flush, MPI_Comm_create, WORLD, all, &comm);
    PHASE(flush, MPI_Comm_create_group, WORLD, all, TAG, &comm);
    PHASE(flush, MPI_Intercomm_create, half, 0, WORLD, 1 - rank % 2, TAG, &inter);
    PHASE(flush, MPI_Intercomm_merge, inter, rank % 2, &comm);
}

static void make_topologies(Pvar flush, int rank) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm grid = MPI_COMM_NULL;
    const int next = (rank + 1) % RANKS;
    const int previous = (rank + RANKS - 1) % RANKS;
    const int one = 1;
    PHASE(flush, MPI_Cart_create, WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &grid);
    PHASE(flush, MPI_Cart_sub, grid, (int[]){1, 0}, &comm);
    PHASE(flush, MPI_Graph_create, WORLD, RANKS, (int[]){1, 2, 3, 4}, (int[]){1, 0, 3, 2}, 0,
          &comm);
    PHASE(flush, MPI_Dist_graph_create, WORLD, 1, &next, &one, &previous, &one, MPI_INFO_NULL, 0,
          &comm);
    PHASE(flush, MPI_Dist_graph_create_adjacent, WORLD, 1, &previous, &one, 1, &next, &one,
          MPI_INFO_NULL, 0, &comm);
}

static void make_windows(Pvar flush) {
    static char memory[64];
    void* base = NULL;
    MPI_Win windows[4];
    PHASE(flush, MPI_Win_create, memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &windows[0]);
    PHASE(flush, MPI_Win_allocate, 64, 1, MPI_INFO_NULL, WORLD, &base, &windows[1]);
    PHASE(flush, MPI_Win_allocate_shared, 64, 1, MPI_INFO_NULL, WORLD, &base, &windows[2]);
    PHASE(flush, MPI_Win_create_dynamic, MPI_INFO_NULL, WORLD, &windows[3]);
    for (int i = 0; i < COUNT_OF(windows); i++) MPI_Win_free(&windows[i]);
}

int main(void) {
    MPI_Init(NULL, NULL);
    open_session();
    const Pvar flush = bound("pml_monitoring_flush", WORLD);
    make_communicators(flush, world_rank());
    make_topologies(flush, world_rank());
    make_windows(flush);
    transfer(WORLD, 0, 1, 10);
    close_session();
    MPI_Finalize();
    return 0;
}
