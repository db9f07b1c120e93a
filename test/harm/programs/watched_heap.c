/* watched_heap exit|abort: from just before that ending, it counts the uses of the heap and of
 * blocking locks that peerscope's own code makes, or has the C library make. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "testing.h"

void* real_malloc(size_t size) __asm__("__libc_malloc");
void* real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void* real_realloc(void* block, size_t size) __asm__("__libc_realloc");
void real_free(void* block) __asm__("__libc_free");
void* own_malloc(size_t size) __asm__("malloc");
void* own_calloc(size_t count, size_t size) __asm__("calloc");
void* own_realloc(void* block, size_t size) __asm__("realloc");
void own_free(void* block) __asm__("free");

static __thread int is_watching;

static void check_caller(const char* what) {
    void* frames[32];
    if (!is_watching) return;
    is_watching = 0;
    const int count = backtrace(frames, COUNT_OF(frames));
    for (int at = 0; at < count; at++) {
        Dl_info object;
        const char* file = dladdr(frames[at], &object) ? strrchr(object.dli_fname, '/') : NULL;
        if (file == NULL) continue;
        if (strstr(file, "peerscope")) dprintf(STDERR_FILENO, "caught: %s\n", what);
        /* Open MPI's own call of PMIx's abort passes through a frame of ours. */
        if (strstr(file, "peerscope") || strstr(file, "libmpi") || strstr(file, "pmix")) break;
    }
    is_watching = 1;
}

void* own_malloc(size_t size) { return check_caller("malloc"), real_malloc(size); }
void* own_calloc(size_t count, size_t size) {
    return check_caller("calloc"), real_calloc(count, size);
}
void* own_realloc(void* block, size_t size) {
    return check_caller("realloc"), real_realloc(block, size);
}
void own_free(void* block) { check_caller("free"), real_free(block); }

int pthread_mutex_lock(pthread_mutex_t* mutex) {
    static int (*next)(pthread_mutex_t*);
    if (next == NULL) next = (int (*)(pthread_mutex_t*))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    check_caller("lock");
    return next(mutex);
}

int main(int argc, char** argv) {
    void* frame = NULL;
    backtrace(&frame, 1); /* The first call loads the unwinder. */
    MPI_Init(&argc, &argv);
    transfer(MPI_COMM_SELF, 0, 0, 100);
    MPI_Pcontrol(0);
    transfer(MPI_COMM_SELF, 0, 0, 10);
    is_watching = 1;
    if (!strcmp(argv[1], "control")) MPI_Finalize();
    if (!strcmp(argv[1], "abort")) MPI_Abort(WORLD, 7);
    exit(7);
}
