/* Three rounds of calls with known sizes, on 3 ranks. The first round takes the general path. */
#include "testing.h"

static int out[256];
static int in[256];
static int rank;

static void point_to_point(MPI_Datatype strided) {
    const int next = (rank + 1) % 3;
    const int previous = (rank + 2) % 3;
    MPI_Request requests[2];
    MPI_Irecv(in, 50, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Send(out, 2, strided, next, 0, WORLD);
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    CHECK(MPI_Send(out, -1, MPI_INT, next, 0, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, WORLD) != MPI_SUCCESS);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Isend(out, 5, MPI_INT, next, 1, WORLD, &requests[0]);
    MPI_Isend(out, 2, MPI_INT, next, 2, WORLD, &requests[1]);
    MPI_Status status;
    MPI_Recv(in, 50, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 50, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_TAG == 2);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, 3, MPI_INT, next, 3, in, 50, MPI_INT, previous, 3, WORLD, &status);
}

static void collectives(void) {
    const int counts[] = {1, 2, 3};
    const int mine[] = {rank + 1, rank + 1, rank + 1};
    const int places[] = {0, 10, 20};
    MPI_Bcast(out, 4, MPI_INT, 0, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 6, MPI_INT, MPI_MAX, WORLD);
    if (rank == 0) {
        MPI_Gather(MPI_IN_PLACE, 99, NULL, in, 2, MPI_INT, 0, WORLD);
        MPI_Scatterv(out, counts, places, MPI_INT, MPI_IN_PLACE, 99, NULL, 0, WORLD);
    } else {
        MPI_Gather(out, 2, MPI_INT, NULL, 99, NULL, 0, WORLD);
        MPI_Scatterv(NULL, NULL, NULL, NULL, in, rank + 1, MPI_INT, 0, WORLD);
    }
    MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD);
    MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_MAX, WORLD);

    /* A freed communicator's address comes back with another size. */
    for (int parts = 1; parts <= 3; parts += 2) {
        MPI_Comm part = MPI_COMM_NULL;
        MPI_Comm_split(WORLD, rank % parts, 0, &part);
        MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, part);
        MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, part);
        MPI_Comm_free(&part);
    }
}

int main(void) {
    int provided = -1;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Query_thread(&provided);
    CHECK(provided == MPI_THREAD_FUNNELED);
    provided = -1;
    MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided);
    CHECK(provided == MPI_THREAD_FUNNELED);
    MPI_T_finalize();

    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(3, 1, 5, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Comm ring = MPI_COMM_NULL;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){1}, 0, &ring);
    MPI_Win window = MPI_WIN_NULL;
    int* memory = NULL;
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);

    for (int round = 0; round < 3; round++) {
        point_to_point(strided);
        collectives();
        MPI_Neighbor_alltoall(out, 2, MPI_INT, in, 2, MPI_INT, ring);
        MPI_Win_fence(0, window);
        MPI_Put(out, 7, MPI_INT, (rank + 1) % 3, 0, 7, MPI_INT, window);
        MPI_Get(in, 8, MPI_INT, (rank + 1) % 3, 10, 8, MPI_INT, window);
        MPI_Win_fence(0, window);
        MPI_File_write_at_all(file, 100 * rank, out, 11, MPI_INT, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
