/* Does what its arguments say, such as: begin solve send 100 sleep 20 end. On 2 ranks or more. */
#include <fcntl.h>
#include <peerscope.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stopwatch.h"

static char data[4096];

/* A child stops this process, and lets it go on later. */
static void suspend_for(int milliseconds) {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0) {
        kill(parent, SIGSTOP);
        sleep_ms(milliseconds);
        kill(parent, SIGCONT);
        _exit(0);
    }
    const long long began = nanoseconds();
    sleep_ms(milliseconds + 200);
    CHECK(waitpid(child, NULL, 0) == child);
    show("suspend", nanoseconds() - began);
}

static void through_stream(const char* name, const char* mode) {
    FILE* file = fopen(name, mode);
    CHECK(file != NULL);
    sleep_ms(50);
    CHECK(fclose(file) == 0);
}

static void through_mpi(const char* name, int mode) {
    MPI_File file = MPI_FILE_NULL;
    CHECK(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    if (mode & MPI_MODE_RDWR) MPI_File_write_at_all(file, 0, data, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    sleep_ms(50);
    MPI_File_close(&file);
}

#define IS(name) (strcmp(word, name) == 0)

static int step_without_value(const char* word) {
    if (IS("end")) return peerscope_phase_end(), 1;
    if (IS("checkpoint")) return peerscope_checkpoint_begin(), 1;
    if (IS("checkpointed")) return peerscope_checkpoint_end(), 1;
    if (IS("restart")) return peerscope_restart_begin(), 1;
    if (IS("restarted")) return peerscope_restart_end(), 1;
    if (IS("barrier")) return MPI_Barrier(WORLD), 1;
    if (IS("init")) return MPI_Init(NULL, NULL), 1;
    if (IS("exit")) exit(0);
    if (IS("abort")) MPI_Abort(WORLD, 7);
    if (IS("kill")) raise(SIGKILL);
    if (!IS("fork")) return 0;
    if (fork() == 0) exit(0);
    return wait(NULL), 1;
}

static void step_with_value(const char* word, const char* text) {
    const int number = (int)strtol(text, NULL, 10);
    if (IS("begin")) peerscope_phase_begin(text);
    if (IS("comment")) peerscope_comment(text);
    if (IS("pcontrol")) MPI_Pcontrol(number);
    if (IS("sleep")) sleep_ms(number);
    if (IS("rank-1-sleeps") && world_rank() == 1) sleep_ms(number);
    if (IS("clock")) show(text, nanoseconds());
    if (IS("suspend") && world_rank() == 1) suspend_for(number);
    if (IS("send") && world_rank() == 0) MPI_Send(data, number, MPI_BYTE, 1, 0, WORLD);
    if (IS("send") && world_rank() == 1) {
        MPI_Recv(data, number, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (IS("fwrite")) through_stream(text, "w");
    if (IS("fread")) through_stream(text, "r");
    if (IS("write")) CHECK(close(open(text, O_WRONLY | O_CREAT, 0640)) == 0);
    if (IS("missing")) CHECK(fopen(text, "r") == NULL);
    if (IS("mpi-write")) through_mpi(text, MPI_MODE_CREATE | MPI_MODE_RDWR);
    if (IS("mpi-read")) through_mpi(text, MPI_MODE_RDONLY);
    for (int i = 0; IS("barriers") && i < number; i++) MPI_Barrier(WORLD);
}

int main(int count, char** words) {
    for (int at = 1; at < count; at++) {
        if (step_without_value(words[at])) continue;
        step_with_value(words[at], words[at + 1]);
        at++;
    }
    MPI_Finalize();
    return 0;
}
