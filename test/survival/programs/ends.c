/* Sends 100 messages of 10 * (rank + 1) bytes round a ring, and then comes to a bad end. */
#include <signal.h>
#include <string.h>

#include "progress.h"

static void on_term(int number) {
    (void)number;
    close(open("handled", O_WRONLY | O_CREAT, 0600));
    _exit(42);
}

int main(int count, char** words) {
    const char* end = words[1];
    if (strcmp(end, "handler") == 0) signal(SIGTERM, on_term);
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    int ranks = 0;
    const int rank = world_rank();
    MPI_Comm_size(WORLD, &ranks);
    MPI_Comm ring = named_copy(WORLD, "ring");
    static char out[1000];
    static char in[1000];
    for (int step = 0; step < 100; step++) {
        MPI_Sendrecv(out, 10 * (rank + 1), MPI_BYTE, (rank + 1) % ranks, 0, in, sizeof in, MPI_BYTE,
                     MPI_ANY_SOURCE, 0, ring, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    progress->steps = 100;
    if (rank == 1 && strcmp(end, "abort") == 0) MPI_Abort(WORLD, 7);
    if (rank == 1 && strcmp(end, "exit") == 0) exit(3);
    if (rank == 1 && strcmp(end, "crash") == 0) raise(SIGSEGV);
    await_file("stop");
    MPI_Finalize();
    return 0;
}
