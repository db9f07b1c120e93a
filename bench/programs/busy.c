/* busy SECONDS: the ranks compute in a tree of calls, and now and then add up. Rank 0 prints how
 * much of its time went in gaps of 2 to 100 microseconds, as an interrupt makes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double gaps;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void spin(double length) {
    double before = now();
    for (const double end = before + length; before < end;) {
        const double after = now();
        if (after - before > 2e-6 && after - before < 1e-4) gaps += after - before;
        before = after;
    }
}

/* Each path through these two is another stack. */
static int right(unsigned path, int depth);

__attribute__((noinline)) static int left(unsigned path, int depth) {
    if (depth == 0) spin(2e-4);
    return depth == 0 ? 0 : 1 + ((path & 1U) != 0 ? left : right)(path >> 1U, depth - 1) % 7;
}

__attribute__((noinline)) static int right(unsigned path, int depth) {
    if (depth == 0) spin(1e-4);
    return depth == 0 ? 0 : 2 + ((path & 1U) != 0 ? left : right)(path >> 1U, depth - 1) % 5;
}

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    int rank = 0;
    int sum = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    unsigned path = (unsigned)rank;
    const double start = now();
    for (int goes_on = 1; goes_on;) {
        for (int step = 0; step < 50; ++step) sum += left((path = path * 69069 + 1) >> 16U, 12);
        goes_on = now() - start < atof(arguments[1]);
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    if (rank == 0 && sum != 0) printf("gaps %f\n", gaps / (now() - start));
    MPI_Finalize();
}
