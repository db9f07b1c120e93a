/* Rank 1 touches 64 MB, writes 5,000 times 100 bytes, and has three busy threads. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "testing.h"

static volatile int stop_spinning;

static void* spin(void* unused) {
    while (!stop_spinning) {
    }
    return unused;
}

int main(int count, char** words) {
    enum { SIZE = 64000000 };
    static char* volatile block;
    MPI_Init(&count, &words);
    if (world_rank() == 1) {
        pthread_t threads[3];
        for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, spin, NULL);
        block = memset(malloc(SIZE), 1, SIZE);
        const int file = open("written", O_WRONLY | O_CREAT, 0600);
        for (int call = 0; call < 5000; call++) {
            CHECK(pwrite(file, block, 100, 100L * call) == 100);
            if (call % 100 == 0) usleep(1000);
        }
        usleep(1000000);
        stop_spinning = 1;
        for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
    }
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return 0;
}
