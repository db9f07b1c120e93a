/* Another tool, which wraps creat. With -DFORBID, a system that keeps loaded objects read-only. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef FORBID
int mprotect(void* page, size_t size, int protection) {
    Dl_info object;
    /* A page may start before the object's data. */
    const char* last = (char*)page + size - 1;
    if ((protection & PROT_WRITE) && dladdr(last, &object)) return errno = EACCES, -1;
    return (int)syscall(SYS_mprotect, page, size, protection);
}
#else
int creat(const char* file, mode_t mode) {
    printf("saw %s\n", file);
    return ((int (*)(const char*, mode_t))dlsym(RTLD_NEXT, "creat"))(file, mode);
}
#endif
