/* Ten ranks hang in four ways at once. */
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    const int rank = world_rank();
    const int team = rank < 3 ? 0 : rank < 6 ? 1 : rank < 8 ? 2 : 3;
    const char* names[] = {"ring", "solver", "pair", "tags"};
    MPI_Comm comm = MPI_COMM_NULL;
    /* In reverse, so that a rank in the communicator is not its world rank. */
    MPI_Comm_split(WORLD, team, -rank, &comm);
    MPI_Comm_set_name(comm, names[team]);
    int own = 0;
    int value = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Barrier(comm);
    progress->steps = 1;
    if (team == 0) MPI_Recv(&value, 1, MPI_INT, (own + 1) % 3, 17, comm, MPI_STATUS_IGNORE);
    if (team == 1 && rank != 4) MPI_Allreduce(&own, &value, 1, MPI_INT, MPI_SUM, comm);
    if (team == 2) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(&value, 1, MPI_INT, 1 - own, 5, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (rank == 8) MPI_Ssend(&value, 1, MPI_INT, 1 - own, 1, comm);
    if (rank == 9) MPI_Recv(&value, 1, MPI_INT, 1 - own, 2, comm, MPI_STATUS_IGNORE);
    pause();
}
