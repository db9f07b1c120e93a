// The installed mpi.h with all that an application may have been built against. The generator reads
// it too. Other code includes library.h instead.
#pragma once

#define OMPI_SKIP_MPICXX 1
#define OMPI_WANT_MPI_INTERFACE_WARNING 0
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0

#include <mpi.h>

// Open MPI 4.1 has the persistent collectives here, as MPIX_*.
#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#endif
