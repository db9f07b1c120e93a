/* Both ranks send synchronously, and neither receives. */
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    MPI_Barrier(WORLD);
    progress->steps = 1;
    MPI_Ssend("", 1, MPI_CHAR, 1 - world_rank(), 3, WORLD);
    return MPI_Finalize();
}
