/* Threads that call MPI as fast as they can, while the phase keeps changing. */
#include <peerscope.h>
#include <pthread.h>

#include "testing.h"

enum { THREADS = 4, CALLS = 200000 };

static pthread_barrier_t all_done;

static void* ask(void* unused) {
    int size = 0;
    for (int i = 0; i < CALLS; i++) MPI_Comm_size(WORLD, &size);
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    pthread_barrier_init(&all_done, NULL, THREADS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, ask, NULL) == 0);
    for (int i = 0; i < 1000; i++) {
        peerscope_phase_begin(i % 2 ? "odd" : "even");
        peerscope_phase_end();
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Finalize();
    return 0;
}
