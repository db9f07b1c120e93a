/* Sends 1000 bytes from rank 0 to rank 1, and 50 back once the file `next` appears. The former is
 * the phase `first`. */
#include "../../mpi/programs/phases.h"
#include "progress.h"

int main(int count, char** words) {
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    open_session();
    const Pvar flush = bound("pml_monitoring_flush", WORLD);
    transfer(WORLD, 0, 1, 1000);
    MPI_Barrier(WORLD);
    end_phase(flush, "first");
    progress->steps = 1;
    await_file("next");
    transfer(WORLD, 1, 0, 50);
    MPI_Barrier(WORLD);
    progress->steps = 2;
    await_file("stop");
    close_session();
    MPI_Finalize();
    return 0;
}
