#include "stages.h"

int main(int argc, char** argv) {
    int rank = 0;
    int ranks = 0;
    int value = 0;
    long long arrived = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);

    PHASE("equal") work(0, 1);
    PHASE("uneven") {
        work(0, 1 + 2 * rank);
        arrived = nanoseconds();
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* the late call */
    }
    PHASE("chain") {
        if (rank > 0) MPI_Recv(&value, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        work(rank, 1);
        if (rank + 1 < ranks) MPI_Send(&value, 1, MPI_INT, rank + 1, 0, WORLD);
    }
    PHASE("root first") {
        work(0, rank == 0);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        work(1, rank != 0);
    }
    PHASE("root last") {
        work(0, rank != 0);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        work(0, rank == 0);
    }
    MPI_Finalize();
    show("arrived", arrived);
}
