/* Each rank sends 2 MB to the rank half the job away, and 1000 bytes to the next. */
#include <unistd.h>

#include "../../mpi/programs/testing.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    int ranks = 0;
    const int rank = world_rank();
    MPI_Comm_size(WORLD, &ranks);
    static char data[2000000];
    const int partner = (rank + ranks / 2) % ranks;
    MPI_Sendrecv_replace(data, sizeof data, MPI_BYTE, partner, 0, partner, 0, WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(data, 1000, MPI_BYTE, (rank + 1) % ranks, 1, MPI_ANY_SOURCE, 1, WORLD,
                         MPI_STATUS_IGNORE);
    if (count > 1) usleep(1000 * strtol(words[1], NULL, 10));
    MPI_Finalize();
    return 0;
}
