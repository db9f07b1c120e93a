/* preference COMPONENTS: two broadcasts of 100 bytes on a communicator that prefers them. */
#include "testing.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "ompi_comm_coll_preference", argv[1]);
    MPI_Comm choosy = MPI_COMM_NULL;
    MPI_Comm_dup_with_info(WORLD, info, &choosy);
    for (int round = 1; round <= 2; round++) {
        char data[100] = {(char)(world_rank() == 0 ? round : 0)};
        MPI_Bcast(data, sizeof data, MPI_BYTE, 0, choosy);
        CHECK(data[0] == round);
    }
    MPI_Comm_free(&choosy);
    MPI_Info_free(&info);
    MPI_Finalize();
    return 0;
}
