/* ring [abort|crash|wait|slow|childless]: sends 100 messages of 10 * (rank + 1) bytes round a ring.
 */
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void on_child(int number) { _exit(number); }

static void expect_no_child(void) {
    if (waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD) _exit(1);
}

int main(int count, char** words) {
    const char* end = count > 1 ? words[1] : "";
    const int is_childless = strcmp(end, "childless") == 0;
    if (is_childless) signal(SIGCHLD, on_child);
    MPI_Init(&count, &words);
    if (is_childless) expect_no_child();
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    static char out[1000];
    static char in[1000];
    for (int step = 0; step < 100; step++) {
        MPI_Sendrecv(out, 10 * (rank + 1), MPI_BYTE, (rank + 1) % ranks, 0, in, sizeof in, MPI_BYTE,
                     MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("sent");
        fflush(stdout);
    }
    if (strcmp(end, "abort") == 0 && rank == 1) MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(end, "crash") == 0 && rank == ranks - 1) raise(SIGKILL);
    if (strcmp(end, "slow") == 0) sleep(3);
    while (strcmp(end, "wait") == 0 && access("stop", F_OK) != 0) usleep(50000);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (is_childless) usleep(100000), expect_no_child();
    return 0;
}
