/* Calls the Fortran routines as other compilers would spell them. */
#include "testing.h"

#define SPELLINGS(X) X(mpi_barrier) X(mpi_barrier_) X(mpi_barrier__) X(MPI_BARRIER)
#define DECLARE(name) void name(MPI_Fint* comm, MPI_Fint* error);
#define CALL(name)        \
    error = -1;           \
    name(&world, &error); \
    CHECK(error == MPI_SUCCESS);

SPELLINGS(DECLARE)

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Fint world = MPI_Comm_c2f(WORLD);
    MPI_Fint error = 0;
    SPELLINGS(CALL)
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return 0;
}
