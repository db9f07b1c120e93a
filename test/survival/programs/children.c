/* Checks that the process has no child, signal or handler that it did not make itself. Then rank 0
 * forks a child that uses MPI and outlives it, and the job is killed. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "progress.h"

static volatile sig_atomic_t children_ended;

static void on_child(int number) {
    (void)number;
    children_ended++;
}

int main(int count, char** words) {
    const int watched[] = {SIGTERM, SIGINT, SIGUSR1, SIGHUP, SIGXFSZ};
    for (int i = 0; i < COUNT_OF(watched); i++) signal(watched[i], SIG_DFL);
    signal(SIGCHLD, on_child);
    MPI_Init(&count, &words);
    volatile struct progress* progress = start_progress();
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    for (int i = 0; i < COUNT_OF(watched); i++) {
        CHECK(signal(watched[i], SIG_DFL) == SIG_DFL && !sigismember(&blocked, watched[i]));
    }
    CHECK(children_ended == 0);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    const int status = system("ls -l /proc/self/fd | grep -q memfd:peerscope || exit 5");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 5);

    transfer(WORLD, 0, 1, 11);
    if (world_rank() == 0 && fork() == 0) {
        setsid();
        for (int file = 0; file < 3; file++) close(file);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Isend(&status, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        progress->steps = 1;
        alarm(120);
        await_file("stop");
        _exit(0);
    }
    while (world_rank() == 0 && progress->steps == 0) usleep(1000);
    transfer(WORLD, 0, 1, 22);
    MPI_Barrier(WORLD);
    MPI_Abort(WORLD, 9);
}
