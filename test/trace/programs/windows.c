/* Each sort of epoch on two ranks, and requests that are freed early. Access n moves n bytes. */
#include "testing.h"

static char data[64];

static void put(int bytes, int target, MPI_Win window) {
    MPI_Put(data, bytes, MPI_BYTE, target, 8 * bytes, bytes, MPI_BYTE, window);
}

static void epochs(MPI_Comm comm, MPI_Win window, int rank) {
    const int other = 1 - rank;
    MPI_Win_fence(0, window);
    put(1, other, window);
    put(2, other, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group partner = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &other, &partner);
    MPI_Win_post(partner, 0, window);
    MPI_Win_start(partner, 0, window);
    put(3, other, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Barrier(comm);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
    put(4, other, window);
    MPI_Win_unlock(other, window);

    MPI_Win_lock_all(0, window);
    put(5, rank, window);
    put(6, other, window);
    MPI_Win_flush(other, window);
    MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
}

static void freed_requests(void) {
    static char inbox[64];
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank() == 0) {
        MPI_Isend(data, 1, MPI_BYTE, 1, 1, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Send_init(data, 2, MPI_BYTE, 1, 2, WORLD, &request);
        MPI_Start(&request);
        MPI_Request_free(&request);
        MPI_Send_init(data, 3, MPI_BYTE, 1, 3, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    } else {
        MPI_Irecv(inbox, 1, MPI_BYTE, 0, 1, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(inbox + 8, 2, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(inbox + 8, 3, MPI_BYTE, 0, 3, WORLD, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    MPI_Init(NULL, NULL);
    freed_requests();
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, 0, -world_rank(), &reversed);
    MPI_Win window = MPI_WIN_NULL;
    void* base = NULL;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, reversed, &base, &window);
    epochs(reversed, window, 1 - world_rank());
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
