/* each_collective INTS...: three calls of each collective that coll/tuned serves, for each size. */
#include "testing.h"

enum { MOST_RANKS = 8, MOST_INTS = 1 << 16 };
static int out[MOST_RANKS * MOST_INTS], in[MOST_RANKS * MOST_INTS];

static void call_each(int ints) {
    int counts[MOST_RANKS];
    int places[MOST_RANKS];
    MPI_Request request = MPI_REQUEST_NULL;
    for (int rank = 0; rank < MOST_RANKS; rank++) counts[rank] = ints, places[rank] = rank * ints;
    MPI_Allgather(out, ints, MPI_INT, in, ints, MPI_INT, WORLD);
    MPI_Allgatherv(out, ints, MPI_INT, in, counts, places, MPI_INT, WORLD);
    MPI_Allreduce(out, in, ints, MPI_INT, MPI_SUM, WORLD);
    MPI_Alltoall(out, ints, MPI_INT, in, ints, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, WORLD);
    MPI_Barrier(WORLD);
    MPI_Bcast(out, ints, MPI_INT, 1, WORLD);
    MPI_Exscan(out, in, ints, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(out, ints, MPI_INT, in, ints, MPI_INT, 1, WORLD);
    MPI_Reduce(out, in, ints, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter_block(out, in, ints, MPI_INT, MPI_SUM, WORLD);
    MPI_Scan(out, in, ints, MPI_INT, MPI_SUM, WORLD);
    MPI_Scatter(out, ints, MPI_INT, in, ints, MPI_INT, 1, WORLD);
    MPI_Iallreduce(out, in, ints, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int count, char** words) {
    MPI_Init(&count, &words);
    for (int round = 0; round < 3; round++) {
        for (int word = 1; word < count; word++) call_each((int)strtol(words[word], NULL, 10));
    }
    MPI_Finalize();
    return 0;
}
