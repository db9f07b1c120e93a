/* Preloaded, it makes a job's random names known beforehand. */
#include <string.h>
#include <sys/random.h>

ssize_t getrandom(void* buffer, size_t length, unsigned int flags) {
    (void)flags;
    memset(buffer, 7, length);
    return (ssize_t)length;
}
