/* Rank 0 waits for ever for the last 3 of 50,000 receives, and rank 1 for an answer. */
#include "progress.h"

enum { MANY = 50000 };

int main(int count, char** words) {
    static int values[MANY];
    static MPI_Request requests[MANY];
    MPI_Init(&count, &words);
    start_progress()->steps = 1;
    if (world_rank() == 0) {
        for (int each = 0; each < MANY; each++) {
            MPI_Irecv(values + each, 1, MPI_INT, 1, each < MANY - 3 ? 0 : 7, WORLD,
                      requests + each);
        }
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    }
    for (int each = 0; each < MANY - 3; each++) MPI_Send(values, 1, MPI_INT, 0, 0, WORLD);
    MPI_Recv(values, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}
