/* Passes 1000 bytes round a ring at each step, until the file `stop` appears. With an argument it
 * uses a new communicator for each step, which keeps the counters' memory changing. */
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    int ranks = 0;
    const int rank = world_rank();
    MPI_Comm_size(WORLD, &ranks);
    const int left = (rank + ranks - 1) % ranks;
    for (int stop = 0; !stop;) {
        MPI_Comm comm = count > 1 ? named_copy(WORLD, "step") : WORLD;
        long long data[125] = {progress->steps * ranks + rank};
        MPI_Sendrecv_replace(data, sizeof data, MPI_BYTE, (rank + 1) % ranks, 0, left, 0, comm,
                             MPI_STATUS_IGNORE);
        CHECK(data[0] == progress->steps * ranks + left);
        progress->steps++;
        if (comm != WORLD) {
            MPI_Comm_free(&comm);
        } else {
            usleep(2000);
        }
        stop = access("stop", F_OK) == 0;
        MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
    }
    MPI_Finalize();
    if (rank == 0) puts("all data arrived");
    return 0;
}
