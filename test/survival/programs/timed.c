/* Has some phases, and then hangs in the last: rank 0 in MPI_Recv, with a second thread in
 * MPI_Probe, and rank 1 outside MPI. The argument is the number of further phases. */
#include <peerscope.h>
#include <pthread.h>

#include "progress.h"

static void* probe(void* none) {
    MPI_Probe(1, 1, WORLD, MPI_STATUS_IGNORE);
    return none;
}

int main(int count, char** words) {
    int level = 0;
    pthread_t thread;
    MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
    volatile struct progress* progress = start_progress();
    peerscope_phase_begin("exchange");
    for (int step = 0; step < 25; step++) transfer(WORLD, 0, 1, 40);
    peerscope_phase_end();
    for (long further = strtol(words[1], NULL, 10); further > 0; further--) {
        char name[32];
        snprintf(name, sizeof name, "%ld", further);
        peerscope_phase_begin(name);
        peerscope_phase_end();
    }
    peerscope_phase_begin("stuck");
    progress->steps = 1;
    if (world_rank() == 1) pause();
    CHECK(pthread_create(&thread, NULL, probe, NULL) == 0);
    MPI_Recv(&level, 1, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
}
