/* one_message [FILE-SIZE-LIMIT]: rank 0 sends 100 bytes to the last rank. The limit takes hold
 * after MPI_Init, because Open MPI needs large files to start. */
#include <sys/resource.h>

#include "testing.h"

int main(int argc, char** argv) {
    MPI_Init(NULL, NULL);
    if (argc > 1) {
        const rlim_t bytes = strtoul(argv[1], NULL, 10);
        CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
    }
    int ranks = 0;
    MPI_Comm_size(WORLD, &ranks);
    transfer(WORLD, 0, ranks - 1, 100);
    MPI_Finalize();
    if (world_rank() == 0) puts("finished");
    return 0;
}
