/* Starts Open MPI without any library of MPI routines, as a new layout of them would look to us. */
#include <stdbool.h>
#include <stddef.h>

int ompi_mpi_init(int argc, char** argv, int wanted, int* provided, bool may_repeat);
int ompi_mpi_finalize(void);

int main(void) {
    int provided = 0;
    return ompi_mpi_init(0, NULL, 0, &provided, false) || ompi_mpi_finalize();
}
