/* Preloaded, it refuses POSIX locks on the spool, as Lustre does if it is mounted with noflock. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEST_LOCK = 5, WAIT_FOR_LOCK = 7 };

int fcntl64(int file, int command, long argument) {
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (command >= TEST_LOCK && command <= WAIT_FOR_LOCK &&
        readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/spool/") != NULL) {
        errno = ENOSYS;
        return -1;
    }
    return (int)syscall(SYS_fcntl, file, command, argument);
}

int fcntl(int file, int command, long argument) { return fcntl64(file, command, argument); }
