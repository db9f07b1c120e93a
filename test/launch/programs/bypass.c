// 12 sends from rank 0 to rank 1, 13 waits on rank 1, and 15 Allreduces; each rank prints its
// LD_PRELOAD. The argument names a routine that goes straight to PMPI_, as under a wrapper of the
// program's own; or it is "callback" for a barrier inside MPI_Finalize, "killed" for an end by
// SIGTERM, or "crowded" to load ./0.so, ./1.so and so on first, as many as fit.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(name) (strcmp(mode, #name) == 0 ? PMPI_##name : MPI_##name)

#ifdef OWN_DEFAULTS
const char* __asan_default_options(void) { return "detect_leaks=0"; }
#endif

static int last_barrier(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void load_libraries(void) {
    char path[32];
    int number = 0;
    do {
        snprintf(path, sizeof path, "./%d.so", number++);
    } while (dlopen(path, RTLD_NOW) != NULL);
}

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "crowded") == 0) load_libraries();
    CALL(Init)(&argc, &argv);
    int rank = 0;
    int sum = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 12; i++) {
        if (rank == 0) CALL(Send)(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) CALL(Recv)(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 13 && rank == 1; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ibarrier(MPI_COMM_SELF, &request);
        CALL(Wait)(&request, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 15; i++) CALL(Allreduce)(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (strcmp(mode, "Put") == 0) {
        int* cell = NULL;
        MPI_Win window = MPI_WIN_NULL;
        MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
        for (int i = 0; i < 11; i++) {
            MPI_Win_fence(0, window);
            PMPI_Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, window);
        }
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
    }
    if (strcmp(mode, "callback") == 0) {
        int key = 0;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_barrier, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    if (strcmp(mode, "killed") == 0) raise(SIGTERM);
    const char* preload = getenv("LD_PRELOAD");
    printf("%s\n", preload == NULL ? "" : preload);
    MPI_Finalize();
    return 0;
}
