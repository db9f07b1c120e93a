/* Prints how many milliseconds MPI_Init took at rank 0. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + (double)time.tv_nsec / 1e6;
}

int main(int count, char** words) {
    int rank = 0;
    const double before = milliseconds();
    MPI_Init(&count, &words);
    const double took = milliseconds() - before;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("init %.2f\n", took);
    MPI_Finalize();
    return 0;
}
