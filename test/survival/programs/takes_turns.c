/* Until the file `stop` exists, the ranks nap for a millisecond and meet. */
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    for (int is_over = 0; !is_over; progress->steps++) {
        usleep(1000);
        is_over = access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_MAX, WORLD);
    }
    return MPI_Finalize();
}
