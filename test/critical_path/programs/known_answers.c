#include "timed.h"

enum { UNIT = 100 };

int main(int argc, char** argv) {
    int rank = 0;
    int ranks = 0;
    int value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);

    PHASE("equal") work(UNIT);
    PHASE("uneven") {
        work((1 + 2 * rank) * UNIT);
        show("arrived", nanoseconds());
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* the late call */
    }
    PHASE("chain") {
        if (rank > 0) MPI_Recv(&value, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        work(UNIT);
        if (rank + 1 < ranks) MPI_Send(&value, 1, MPI_INT, rank + 1, 0, WORLD);
    }
    PHASE("root first") {
        work(rank == 0 ? UNIT : 0);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        work(rank == 0 ? 0 : UNIT);
    }
    PHASE("root last") {
        work(rank == 0 ? 0 : UNIT);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        work(rank == 0 ? UNIT : 0);
    }
    MPI_Finalize();
}
