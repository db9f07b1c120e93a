/* A small job. With an argument, it also shows how many pvars it can ask about. */
#include "testing.h"

static int readable_pvars(void) {
    int count = 0;
    int readable = 0;
    int number = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
    MPI_T_pvar_get_num(&count);
    for (int index = 0; index < count; index++) {
        readable += MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                        NULL, NULL, NULL) == MPI_SUCCESS;
    }
    MPI_T_finalize();
    return readable;
}

int main(int argc, char** argv) {
    int sum = 1;
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 3; round++) {
        transfer(WORLD, 0, 1, 100);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    }
    show("sum", sum);
    if (argc > 1) show("pvars", readable_pvars());
    MPI_Finalize();
}
