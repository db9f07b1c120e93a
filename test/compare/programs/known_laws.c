/* Traffic whose growth is known. The argument is a number of idle communicators to make first. */
#include "testing.h"

enum { STEPS = 10, PROBLEM = 1 << 16, HALO = 1000, BLOCK = 64 };
static char out[PROBLEM], in[PROBLEM];

static void shift(MPI_Comm comm, int bytes) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % ranks, 0, in, bytes, MPI_BYTE,
                 (rank + ranks - 1) % ranks, 0, comm, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    int ranks = 0;
    MPI_Comm idle = MPI_COMM_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(WORLD, &ranks);
    for (int i = 0; i < atoi(argv[1]); i++) MPI_Comm_dup(MPI_COMM_SELF, &idle);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_split(copy, world_rank() / 2, 0, &pair);
    for (int step = 0; step < STEPS; step++) {
        shift(pair, HALO);
        shift(copy, PROBLEM / ranks);
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, WORLD);
    }
    MPI_Finalize();
    return 0;
}
