/* ring STEPS MESSAGES MICROSECONDS [hang]: each step passes messages round, sleeps and reduces. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "testing.h"

static long long nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The clock as libc tells it, between two readings of the kernel's: the closest of many tries. */
static void show_clock(const char* key) {
    long long best[3] = {0, 0, 1LL << 62};
    for (int attempt = 0; attempt < 200; attempt++) {
        struct timespec times[3];
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &times[0]);
        clock_gettime(CLOCK_MONOTONIC, &times[1]);
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &times[2]);
        if (nanoseconds(times[2]) - nanoseconds(times[0]) >= best[2] - best[0]) continue;
        for (int i = 0; i < 3; i++) best[i] = nanoseconds(times[i]);
    }
    show_all(key, best, 3);
}

int main(int count, char** words) {
    int rank = 0;
    int ranks = 0;
    show_clock("first");
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    double word = 0;
    for (long step = strtol(words[1], NULL, 10); step > 0; step--) {
        for (long left = strtol(words[2], NULL, 10); left > 0; left--) {
            MPI_Sendrecv_replace(&word, 1, MPI_DOUBLE, (rank + 1) % ranks, 7,
                                 (rank + ranks - 1) % ranks, 7, WORLD, MPI_STATUS_IGNORE);
        }
        usleep(strtol(words[3], NULL, 10));
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    }
    if (count > 4) {
        alarm(4);
        MPI_Recv(&word, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 8, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    show_clock("last");
    return 0;
}
