/* Writes NAME.ckpt through each of libc's functions, as an executable or as a library. The
 * executable takes steps: `init`, `own` for its own files, or the path of a library to load. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "testing.h"

/* Not a constant, so that _FORTIFY_SOURCE chooses __open_2 and its likes. */
static volatile int existing = O_WRONLY;
/* A reference in data, which in a fixed executable is the address of a stub. */
static int (*volatile by_pointer)(int) = close;

static void finish(int file) {
    struct stat status;
    CHECK(fstat(file, &status) == 0 && (status.st_mode & 0777) == 0640 && by_pointer(file) == 0);
}

void write_files(void) {
    const int flags = O_WRONLY | O_CREAT;
    umask(0);
    finish(open("open.ckpt", flags, 0640));
    finish(open64("open64.ckpt", flags, 0640));
    finish(openat(AT_FDCWD, "openat.ckpt", flags, 0640));
    finish(openat64(AT_FDCWD, "openat64.ckpt", flags, 0640));
    finish(creat("creat.ckpt", 0640));
    finish(creat64("creat64.ckpt", 0640));
    finish(open("open.ckpt", existing));
    finish(open64("open64.ckpt", existing));
    finish(openat(AT_FDCWD, "openat.ckpt", existing));
    finish(openat64(AT_FDCWD, "openat64.ckpt", existing));
    CHECK(fclose(fopen("fopen.ckpt", "w")) == 0);
    CHECK(fclose(fopen64("fopen64.ckpt", "w")) == 0);
    CHECK(open("no/such.ckpt", flags, 0640) == -1 && errno == ENOENT);
}

int main(int count, char** words) {
    for (int at = 1; at < count; at++) {
        if (strcmp(words[at], "init") == 0) {
            MPI_Init(NULL, NULL);
        } else if (strcmp(words[at], "own") == 0) {
            write_files();
        } else {
            void* library = dlopen(words[at], RTLD_LAZY);
            CHECK(library != NULL);
            ((void (*)(void))dlsym(library, "write_files"))();
            dlclose(library);
        }
    }
    MPI_Finalize();
    return 0;
}
