/* Each rank puts to the next in each kind of epoch. */
#include "testing.h"

enum { WORDS = 1111 };

int main(void) {
    static int values[WORDS];
    MPI_Init(NULL, NULL);
    int ranks = 0;
    MPI_Comm_size(WORLD, &ranks);
    const int next = (world_rank() + 1) % ranks;
    const int previous = (world_rank() + ranks - 1) % ranks;
    for (int i = 0; i < WORDS; i++) values[i] = world_rank();
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group origins = MPI_GROUP_NULL;
    MPI_Group targets = MPI_GROUP_NULL;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &previous, &origins);
    MPI_Group_incl(all, 1, &next, &targets);
    int* memory = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(sizeof values, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Put(values, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_unlock(next, window);

    MPI_Win_lock_all(0, window);
    MPI_Put(values, 10, MPI_INT, next, 1, 10, MPI_INT, window);
    MPI_Win_flush_all(window);
    MPI_Win_unlock_all(window);

    MPI_Win_fence(0, window);
    MPI_Put(values, 100, MPI_INT, next, 11, 100, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    MPI_Win_post(origins, 0, window);
    MPI_Win_start(targets, 0, window);
    MPI_Put(values, 1000, MPI_INT, next, 111, 1000, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);

    for (int i = 0; i < WORDS; i++) CHECK(memory[i] == previous);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
