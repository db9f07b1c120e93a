/* Traffic of each kind that differs by direction, on 3 ranks. */
#include "testing.h"

int main(void) {
    char data[1000] = {0};
    char* memory = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 3; i++) transfer(WORLD, 0, 1, 100);
    transfer(WORLD, 1, 0, 41);
    transfer(WORLD, 2, 0, 7);
    for (int i = 0; i < 2; i++) MPI_Bcast(data, 1000, MPI_BYTE, 2, WORLD);
    MPI_Win_allocate(1000, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    if (world_rank() == 1) {
        MPI_Put(data, 30, MPI_BYTE, 2, 0, 30, MPI_BYTE, window);
        MPI_Get(data + 100, 50, MPI_BYTE, 2, 100, 50, MPI_BYTE, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
