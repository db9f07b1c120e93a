/* Rank 0 sends to rank 1, on a communicator in which their ranks are swapped. */
#include "stopwatch.h"

int main(void) {
    char data[64] = {0};
    MPI_Comm swapped = MPI_COMM_NULL;
    MPI_Request requests[2];
    MPI_Init(NULL, NULL);
    MPI_Comm_split(WORLD, 0, -world_rank(), &swapped);
    if (world_rank() == 0) {
        sleep_ms(100);
        MPI_Send(data, 10, MPI_BYTE, 0, 1, swapped);
        /* Open MPI completes these at once, and returns one handle for both. */
        MPI_Isend(data, 20, MPI_BYTE, 0, 2, swapped, &requests[0]);
        MPI_Isend(data, 30, MPI_BYTE, 0, 3, swapped, &requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Send_init(data, 40, MPI_BYTE, 0, 4, swapped, &requests[0]);
        MPI_Start(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Request_free(&requests[0]);
        for (int i = 0; i < 25; i++) MPI_Send(data, 1, MPI_BYTE, MPI_PROC_NULL, 5, swapped);
    } else {
        for (int i = 0; i < 4; i++) {
            MPI_Irecv(data, 64, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, swapped, &requests[0]);
            if (i == 3) MPI_Comm_free(&swapped);
            MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
