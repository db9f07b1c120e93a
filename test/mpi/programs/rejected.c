/* Calls with bad arguments under MPI_ERRORS_RETURN, then one good send. */
#include "testing.h"

int main(void) {
    char data[8] = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(data, 1, MPI_BYTE, 99, 0, WORLD) == MPI_ERR_RANK);
    CHECK(MPI_Send(data, -1, MPI_BYTE, 0, 0, WORLD) == MPI_ERR_COUNT);
    CHECK(MPI_Send_init(data, 1, MPI_BYTE, 0, -5, WORLD, &request) == MPI_ERR_TAG);
    CHECK(MPI_Bcast(data, 1, MPI_BYTE, 99, WORLD) == MPI_ERR_ROOT);
    static char unbuffered[1 << 20];
    CHECK(MPI_Bsend(unbuffered, sizeof unbuffered, MPI_BYTE, 0, 0, MPI_COMM_SELF) != MPI_SUCCESS);
    transfer(WORLD, 0, 1, sizeof data);
    MPI_Finalize();
    return 0;
}
