/* missing WHERE: rank 1 stays out of a call that the others make. With `nowhere`, one transfer
 * goes on for minutes. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_at_once(int rank) {
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int step = rank == 1; step < 3; step++) {
        MPI_File_write_at_all(file, (MPI_Offset)rank * 4, &step, 1, MPI_INT, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

/* Every other byte of the same megabyte, again and again. */
static void transfer(int rank) {
    enum { SIZE = 1 << 20 };
    static char data[SIZE];
    MPI_Datatype gaps = MPI_DATATYPE_NULL;
    MPI_Datatype again = MPI_DATATYPE_NULL;
    MPI_Type_vector(SIZE / 2, 1, 2, MPI_CHAR, &gaps);
    MPI_Type_create_hvector(100000, 1, 0, gaps, &again);
    MPI_Type_commit(&again);
    if (rank == 0) MPI_Send(data, 1, again, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, 1, again, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int count, char** words) {
    const char* where = words[1];
    const char* own = getenv("OMPI_COMM_WORLD_RANK");
    const int rank = own == NULL ? 0 : (int)strtol(own, NULL, 10);
    if (rank == 1 && strcmp(where, "MPI_Init") == 0) pause();
    MPI_Init(&count, &words);
    if (strcmp(where, "MPI_Comm_split") == 0) {
        MPI_Comm part = MPI_COMM_NULL;
        if (rank == 1) pause();
        MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &part);
    }
    if (strcmp(where, "MPI_File_write_at_all") == 0) write_at_once(rank);
    if (strcmp(where, "nowhere") == 0) transfer(rank);
    MPI_Finalize();
    return 0;
}
