/* Starts stopped. The two recorded stretches are lopsided in opposite ways. */
#include "stopwatch.h"

int main(int argc, char** argv) {
    const int rank = world_rank();
    long long recorded[2];
    MPI_Init(&argc, &argv);
    for (int stretch = 0; stretch < 2; stretch++) {
        work_ms(rank == 0 ? 200 : 0);
        /* A message between a stopped rank and one that records. */
        if (rank == 1) MPI_Pcontrol(1);
        transfer(WORLD, 0, 1, 8);
        MPI_Pcontrol(1);
        recorded[stretch] = work_ms(rank == stretch ? 150 : 50);
        MPI_Barrier(WORLD);
        MPI_Pcontrol(0);
    }
    show_all("work", recorded, 2);
    MPI_Finalize();
}
