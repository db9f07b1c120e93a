/* contained [killed]: rank 1 takes 200 MB, and each rank binds itself to the processor of its
 * number. Then it finishes, or rank 1 dies, once the file `stop` exists. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>

#include "progress.h"

enum { BYTES = 200 * 1000 * 1000 };

int main(int count, char** words) {
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(world_rank(), &own);
    CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
    MPI_Init(&count, &words);
    char* volatile taken = world_rank() == 1 ? memset(malloc(BYTES), 1, BYTES) : NULL;
    transfer(WORLD, 0, 1, 11);
    transfer(WORLD, 1, 0, 22);
    start_progress()->steps = 1;
    await_file("stop");
    if (count > 1 && world_rank() == 1) _exit(3);
    MPI_Barrier(WORLD);
    free(taken);
    MPI_Finalize();
    return 0;
}
