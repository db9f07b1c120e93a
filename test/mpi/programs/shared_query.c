/* Reads the other ranks' memory directly, and puts through a window whose communicator is gone. */
#include "testing.h"

enum { RANKS = 3 };

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm comm = named_copy(WORLD, "node");
    int* mine = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate_shared(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &mine, &window);
    MPI_Comm_free(&comm);
    *mine = 100 + world_rank();
    MPI_Win_fence(0, window);

    long long values[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        MPI_Aint size = 0;
        int unit = 0;
        int* theirs = NULL;
        CHECK(MPI_Win_shared_query(window, rank, &size, &unit, &theirs) == MPI_SUCCESS);
        CHECK(size == 2 * sizeof(int) && unit == sizeof(int));
        values[rank] = *theirs;
    }
    show_all("values", values, RANKS);
    if (world_rank() == 0) MPI_Put(mine, 1, MPI_INT, 1, 1, 1, MPI_INT, window);

    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
