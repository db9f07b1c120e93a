/* Each rank keeps a few numbers in the file progress.RANK, which the test reads even after a kill.
 */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../mpi/programs/testing.h"

struct progress {
    long long process;
    long long parent;
    long long steps;
};

static inline volatile struct progress* start_progress(void) {
    char name[32];
    snprintf(name, sizeof name, "progress.%d", world_rank());
    const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof(struct progress)) == 0);
    struct progress* progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(progress != MAP_FAILED);
    close(file);
    progress->process = getpid();
    progress->parent = getppid();
    return progress;
}

static inline void await_file(const char* name) {
    while (access(name, F_OK) != 0) usleep(5000);
}
