/* Rank 1 comes 0.8 s late to the larger of two sums. */
#include <unistd.h>

#include "testing.h"

int main(int count, char** words) {
    static int values[1000];
    MPI_Init(&count, &words);
    MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, WORLD);
    if (world_rank() == 1) usleep(800000);
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT_OF(values), MPI_INT, MPI_SUM, WORLD);
    MPI_Finalize();
    return 0;
}
