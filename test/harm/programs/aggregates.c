// Rank 0 puts 40 bytes to rank 1, and then both write a file. As ROMIO does on GPFS, with one-sided
// aggregation, the write puts to a window on the file's own communicator.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

static int is_writing;

static void put(MPI_Comm comm, int bytes) {
    static char from[1000];
    static char to[1000];
    int rank = 0;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm_rank(comm, &rank);
    MPI_Win_create(to, sizeof to, 1, MPI_INFO_NULL, comm, &window);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Put(from, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
    }
    MPI_Win_free(&window);
}

// ROMIO begins a collective write with this.
int PMPI_Allgather(const void* out, int out_count, MPI_Datatype out_type, void* in, int in_count,
                   MPI_Datatype in_type, MPI_Comm comm) {
    if (is_writing) put(comm, 1000);
    is_writing = 0;
    __typeof__(PMPI_Allgather)* next = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "PMPI_Allgather");
    return next(out, out_count, out_type, in, in_count, in_type, comm);
}

int main(void) {
    MPI_File file = MPI_FILE_NULL;
    MPI_Init(NULL, NULL);
    put(MPI_COMM_WORLD, 40);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    is_writing = 1;
    MPI_File_write_all(file, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
    return is_writing;
}
