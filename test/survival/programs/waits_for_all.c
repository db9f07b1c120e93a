/* Ranks 0 and 1 deadlock in MPI_Waitall. The last request of each, from rank 2, is complete. Rank 2
 * tests for ever for a message from rank 3, which is outside MPI. */
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    const int rank = world_rank();
    int values[2] = {0};
    MPI_Request requests[2];
    MPI_Barrier(WORLD);
    progress->steps = 1;
    if (rank < 2) {
        MPI_Irecv(&values[0], 1, MPI_INT, 1 - rank, 40 + rank, WORLD, &requests[0]);
        MPI_Irecv(&values[1], 1, MPI_INT, 2, 9, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    if (rank == 2) {
        for (int peer = 0; peer < 2; peer++) MPI_Send(values, 1, MPI_INT, peer, 9, WORLD);
        MPI_Irecv(values, 1, MPI_INT, 3, 5, WORLD, requests);
        for (int done = 0; !done;) MPI_Test(requests, &done, MPI_STATUS_IGNORE);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    pause();
}
