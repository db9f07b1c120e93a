/* Rank 0 goes round the profiler, so its messages come without clocks. */
#include "testing.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 1000; round++) {
        int value = round;
        if (world_rank() == 0) {
            PMPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
        } else {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        CHECK(value == round);
    }
    MPI_Finalize();
}
