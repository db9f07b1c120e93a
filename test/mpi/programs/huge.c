/* Messages of more than 4 GiB, whose elements all lie in the same mebibyte. */
#include "pvars.h"

enum { MEBIBYTE = 1 << 20, ELEMENTS = 4097 };

int main(void) {
    static char out[MEBIBYTE];
    static char in[MEBIBYTE];
    MPI_Init(NULL, NULL);
    open_session();
    const Pvar bytes = started("pml_monitoring_messages_size", WORLD);
    MPI_Datatype block = MPI_DATATYPE_NULL;
    MPI_Datatype overlapping = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(MEBIBYTE, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, 0, &overlapping);
    MPI_Type_commit(&overlapping);

    if (world_rank() == 0) {
        MPI_Sendrecv(out, ELEMENTS, overlapping, 0, 0, in, ELEMENTS, overlapping, 0, 0, WORLD,
                     MPI_STATUS_IGNORE);
    }
    MPI_Bcast(in, ELEMENTS, overlapping, 0, WORLD);

    show_pvar("pvar", bytes);
    close_session();
    MPI_Finalize();
    return 0;
}
