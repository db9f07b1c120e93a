/* Names, frees and remakes communicators on 3 ranks. */
#include "testing.h"

static void broadcast(MPI_Comm comm, int bytes) {
    static char data[64];
    MPI_Bcast(data, bytes, MPI_BYTE, 0, comm);
}

static MPI_Comm reversed(const char* name) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, 0, -world_rank(), &comm);
    MPI_Comm_set_name(comm, name);
    return comm;
}

static void use_and_free(MPI_Comm comm, int bytes) {
    transfer(comm, 0, 1, bytes);
    broadcast(comm, bytes);
    MPI_Comm_free(&comm);
}

static void start_after_free(void) {
    static char data[13];
    MPI_Comm comm = named_copy(WORLD, "freed early");
    MPI_Request request = MPI_REQUEST_NULL;
    const int peer = world_rank() < 2 ? 1 - world_rank() : MPI_PROC_NULL;
    if (world_rank() == 0) {
        MPI_Send_init(data, sizeof data, MPI_BYTE, peer, 0, comm, &request);
    } else {
        MPI_Recv_init(data, sizeof data, MPI_BYTE, peer, 0, comm, &request);
    }
    MPI_Comm_free(&comm);
    for (int turn = 0; turn < 2; turn++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

int main(void) {
    MPI_Init(NULL, NULL);
    use_and_free(named_copy(WORLD, "freed"), 10);

    MPI_Comm comm = named_copy(WORLD, "first name");
    transfer(comm, 0, 1, 1);
    MPI_Comm_set_name(comm, "second name");
    transfer(comm, 0, 1, 2);
    MPI_Comm_set_name(comm, "last name");
    MPI_Comm_free(&comm);

    comm = named_copy(WORLD, "first name");
    transfer(comm, 0, 1, 4);
    MPI_Comm_set_name(comm, "still alive");

    for (int turn = 0; turn < 50; turn++) use_and_free(named_copy(WORLD, "loop"), 5);
    use_and_free(named_copy(WORLD, "order"), 6);
    use_and_free(reversed("order"), 6);
    broadcast(named_copy(WORLD, "twin"), 7);
    broadcast(named_copy(WORLD, "twin"), 8);
    use_and_free(named_copy(WORLD, "tab\there\nnew \"é\" %s,<b>"), 9);
    use_and_free(named_copy(WORLD, "before reuse"), 11);
    use_and_free(reversed("after reuse"), 12);
    start_after_free();
    transfer(MPI_COMM_SELF, 0, 0, 14);
    MPI_Comm_set_name(WORLD, "renamed world");
    MPI_Finalize();
    return 0;
}
