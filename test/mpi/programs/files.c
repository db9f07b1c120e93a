/* files [nonblocking]: writes and reads a file collectively, in blocks that interleave. */
#include <string.h>

#include "phases.h"

enum { WORDS = 4096, BLOCK = 16 };

int main(int argc, char** argv) {
    static int written[WORDS];
    static int read[WORDS];
    MPI_Init(NULL, NULL);
    open_session();
    const Pvar flush = bound("pml_monitoring_flush", WORLD);
    int ranks = 0;
    MPI_Comm_size(WORLD, &ranks);
    for (int i = 0; i < WORDS; i++) written[i] = i * ranks + world_rank();
    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Type_vector(WORDS / BLOCK, BLOCK, BLOCK * ranks, MPI_INT, &blocks);
    MPI_Type_commit(&blocks);
    const MPI_Offset first = (MPI_Offset)sizeof(int) * BLOCK * world_rank();

    MPI_File file = MPI_FILE_NULL;
    PHASE(flush, MPI_File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
          &file);
    PHASE(flush, MPI_File_set_view, file, first, MPI_INT, blocks, "native", MPI_INFO_NULL);
    PHASE(flush, MPI_File_write_all, file, written, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    PHASE(flush, MPI_File_sync, file);
    PHASE(flush, MPI_File_seek, file, 0, MPI_SEEK_SET);
    PHASE(flush, MPI_File_read_all, file, read, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < WORDS; i++) CHECK(read[i] == written[i]);
    if (argc > 1 && strcmp(argv[1], "nonblocking") == 0) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_File_iwrite_at_all(file, 0, written, WORDS, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    PHASE(flush, MPI_File_set_view, file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    PHASE(flush, MPI_File_write_ordered, file, written, BLOCK, MPI_INT, MPI_STATUS_IGNORE);
    PHASE(flush, MPI_File_close, &file);

    close_session();
    MPI_Finalize();
    return 0;
}
