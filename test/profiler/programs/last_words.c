/* Rank 0 sends from a callback inside MPI_Finalize, and rank 1 waits for that before its own. */
#include "testing.h"

static int send_on_delete(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

int main(void) {
    MPI_Init(NULL, NULL);
    transfer(WORLD, 0, 1, 100);
    if (world_rank() == 0) {
        int key = 0;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_on_delete, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
