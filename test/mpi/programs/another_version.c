/* Preloaded, it makes Open MPI give another version than its own. */
#include <mpi.h>
#include <stdio.h>

int PMPI_Get_library_version(char* version, int* length) {
    *length = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Open MPI v3.1.6, package: test");
    return MPI_SUCCESS;
}
