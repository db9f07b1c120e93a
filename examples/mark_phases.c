/* Splits a run into phases with the flush pvar. Each phase leaves NAME.RANK.prof files, and has its
 * own entry in the report.
 *
 *     mpicc mark_phases.c -o mark_phases
 *     peerscope run -o phases -- mpirun -n 4 ./mark_phases
 *     peerscope matrix phases --phase exchange
 */
#include <mpi.h>
#include <stddef.h>

enum { STEPS = 10, WORDS = 1000 };

static MPI_T_pvar_session session;
static MPI_T_pvar_handle flush = MPI_T_PVAR_HANDLE_NULL;

/* The first phase begins here. */
static void begin_phases(void) {
    int provided = 0;
    int index = 0;
    int values = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    if (MPI_T_pvar_get_index("pml_monitoring_flush", MPI_T_PVAR_CLASS_GENERIC, &index) ==
        MPI_SUCCESS) {
        MPI_T_pvar_handle_alloc(session, index, NULL, &flush, &values);
    }
}

/* Names the traffic since the previous phase ended. An unmonitored job just carries on. */
static void end_phase(const char* name) {
    if (flush == MPI_T_PVAR_HANDLE_NULL || MPI_T_pvar_start(session, flush) != MPI_SUCCESS) return;
    MPI_T_pvar_write(session, flush, name);
    MPI_T_pvar_stop(session, flush);
}

int main(int argc, char** argv) {
    static double field[WORDS];
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    begin_phases();

    MPI_Bcast(field, WORDS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    end_phase("distribute");

    for (int step = 0; step < STEPS; step++) {
        MPI_Sendrecv_replace(field, WORDS, MPI_DOUBLE, (rank + 1) % ranks, 0,
                             (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    end_phase("exchange");

    /* Open MPI 4.1 crashes if MPI_T_finalize comes after MPI_Finalize. */
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
