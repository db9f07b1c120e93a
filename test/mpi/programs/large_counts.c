/* Rank 0 moves more elements than an int can count to rank 1, in five ways. */
#include "testing.h"

int main(void) {
#if MPI_VERSION >= 4
    const MPI_Count count = (1LL << 31) + 5;
    MPI_Init(NULL, NULL);
    const int rank = world_rank();
    char* data = calloc(count, 1);
    CHECK(data != NULL);
    if (rank == 0) {
        data[count - 1] = 7;
        MPI_Send_c(data, count, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv_c(data, count, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(data[count - 1] == 7);
    MPI_Bcast_c(data, count, MPI_BYTE, 0, WORLD);
    const MPI_Count sent[] = {0, rank == 0 ? count : 0}, taken[] = {rank == 1 ? count : 0, 0};
    const MPI_Aint starts[] = {0, 0};
    char none = 0;
    MPI_Alltoallv_c(rank == 0 ? data : &none, sent, starts, MPI_BYTE, rank == 1 ? data : &none,
                    taken, starts, MPI_BYTE, WORLD);
    /* Open MPI itself cuts a one-sided count to 32 bits, and crashes if that makes it negative. */
    const MPI_Count wide = (1LL << 32) + 5;
    CHECK((data = realloc(data, wide)) != NULL);
    MPI_Win window = MPI_WIN_NULL;
    char* exposed = NULL;
    MPI_Win_allocate_shared_c(wide, 1, MPI_INFO_NULL, WORLD, &exposed, &window);
    /* The second round takes the hot paths. */
    for (MPI_Count length = 1; length <= wide; length += wide - 1) {
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Put_c(data, length, MPI_BYTE, 1, 0, length, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        if (rank == 1) MPI_Get_c(data, length, MPI_BYTE, 0, 0, length, MPI_BYTE, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    free(data);
    MPI_Finalize();
#endif
    return 0;
}
