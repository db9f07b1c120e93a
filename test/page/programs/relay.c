/* Ranks take turns, with a comment at each; then they exchange many short messages. */
#include <mpi.h>
#include <peerscope.h>
#include <unistd.h>

static void take_turn(int rank, int ranks) {
    int token = 0;
    if (rank > 0) MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    peerscope_comment("my turn");
    usleep(100000);
    if (rank < ranks - 1) MPI_Send(&token, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
}

int main(int count, char** words) {
    MPI_Init(&count, &words);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    take_turn(rank, ranks);
    for (int step = 0; step < 200; ++step) {
        if (step % ranks == rank) usleep(1000);
        int token = step;
        MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % ranks, 1, (rank + ranks - 1) % ranks,
                             1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
