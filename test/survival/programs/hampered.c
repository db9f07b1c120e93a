/* hampered HOW: sends one message, makes it hard to store the counts, and finishes MPI. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "progress.h"

static int die_late(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    return raise(SIGKILL);
}

int main(int count, char** words) {
    const char* how = words[1];
    MPI_Init(&count, &words);
    transfer(WORLD, 0, 1, 11);
    MPI_Barrier(WORLD);
    if (!strcmp(how, "descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128});
        while (open("/dev/null", O_RDONLY) >= 0) {
        }
    }
    if (!strcmp(how, "file-size")) setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    if (!strcmp(how, "callback") && world_rank() == 1) {
        int key = 0;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, die_late, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    MPI_Finalize();
    return 0;
}
