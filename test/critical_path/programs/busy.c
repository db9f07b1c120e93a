/* Every rank computes for 0.3 s of processor time, in as many steps as the argument says. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stopwatch.h"

#ifdef HIDING
/* As a kernel does that keeps no account of waiting. */
int open(const char* path, int flags, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    const int mode = __builtin_va_arg(rest, int);
    __builtin_va_end(rest);
    if (strstr(path, "schedstat") == NULL)
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    errno = ENOENT;
    return -1;
}
#endif

static long long processor_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char** argv) {
    const int steps = (int)strtol(argv[1], NULL, 10);
    MPI_Init(&argc, &argv);
    for (int step = 0; step < steps; step++) {
        for (const long long end = processor_time() + 300000000 / steps; processor_time() < end;) {
        }
        MPI_Barrier(WORLD);
    }
    MPI_Finalize();
}
