/* Reads the traffic to each peer while the program runs.
 *
 *     mpicc read_pvars.c -o read_pvars
 *     peerscope run -- mpirun -n 4 ./read_pvars
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 3, WORDS = 1000 };

static void require(int status, const char* name) {
    if (status == MPI_SUCCESS) return;
    fprintf(stderr, "Cannot use %s. Start this program with `peerscope run`.\n", name);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The handle has one value for each rank of the communicator, and counts from now on. */
static MPI_T_pvar_handle watch(MPI_T_pvar_session session, const char* name, MPI_Comm comm) {
    int index = 0;
    int values = 0;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    require(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_SIZE, &index), name);
    require(MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &values), name);
    require(MPI_T_pvar_start(session, handle), name);
    return handle;
}

int main(int argc, char** argv) {
    int provided = 0;
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle count = watch(session, "pml_monitoring_messages_count", MPI_COMM_WORLD);
    MPI_T_pvar_handle size = watch(session, "pml_monitoring_messages_size", MPI_COMM_WORLD);
    unsigned long long* messages = calloc(ranks, sizeof *messages);
    unsigned long long* bytes = calloc(ranks, sizeof *bytes);

    static double halo[WORDS];
    for (int step = 1; step <= STEPS; step++) {
        MPI_Sendrecv_replace(halo, WORDS, MPI_DOUBLE, (rank + 1) % ranks, 0,
                             (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

        MPI_T_pvar_read(session, count, messages);
        MPI_T_pvar_read(session, size, bytes);
        for (int peer = 0; peer < ranks; peer++) {
            if (messages[peer] == 0) continue;
            printf("step %d: rank %d to %d: bytes %llu, messages %llu\n", step, rank, peer,
                   bytes[peer], messages[peer]);
        }
    }

    free(messages);
    free(bytes);
    /* Open MPI 4.1 crashes if MPI_T_finalize comes after MPI_Finalize. */
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
