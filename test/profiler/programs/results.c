/* Routines that return something else than an error code, and a handle that MPI gives out again.
 * Each is called several times, since a first call takes another path. */
#include <setjmp.h>

#include "testing.h"

static jmp_buf back;

static void leave_by_longjmp(MPI_Comm* comm, int* code, ...) {
    (void)comm, (void)code;
    longjmp(back, 1);
}

static void returns_values(void) {
    const double before = PMPI_Wtime();
    const double time = MPI_Wtime();
    CHECK(before <= time && time <= PMPI_Wtime());
    CHECK(MPI_Wtick() == PMPI_Wtick());
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_SELF)) == MPI_COMM_SELF);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE)) == MPI_DOUBLE);
}

/* World rank 0 sends to 1. In every other round their ranks are the other way round. */
static void sends_and_disconnects(int round) {
    MPI_Comm comm = MPI_COMM_NULL;
    const int other = round % 2 ? world_rank() : 1 - world_rank();
    MPI_Comm_split(WORLD, 0, 1 - other, &comm);
    if (world_rank() == 0) MPI_Send(&round, 1, MPI_INT, other, round, comm);
    if (world_rank() == 1) MPI_Recv(&round, 1, MPI_INT, other, round, comm, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&comm);
}

static void leaves_a_call(void) {
    int value = 0;
    if (setjmp(back) == 0) MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD);
}

int main(int argc, char** argv) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(leave_by_longjmp, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (int round = 0; round < 6; round++) {
        returns_values();
        if (argc > 1 && world_rank() == 0) leaves_a_call();
        sends_and_disconnects(round);
    }
    MPI_Finalize();
}
