// The installed mpi.h with all that an application may have been built against. The generator reads
// it too. Other code includes library.h instead.
#pragma once

#define OMPI_SKIP_MPICXX 1
#define OMPI_WANT_MPI_INTERFACE_WARNING 0
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0

#include <mpi.h>

// The MPIX_* routines: persistent collectives in Open MPI 4.1, and fault tolerance in 5.0.
#include <mpi-ext.h>
