/* The tutorial's slow job. It estimates the area of the Mandelbrot set, on ever finer grids.
 *
 *   mpicc -O2 -g -o mandelbrot mandelbrot.c && mpirun -n 2 ./mandelbrot
 */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 10, ITERATIONS = 1000 };

static int is_inside(double real, double imaginary) {
    double x = 0;
    double y = 0;
    for (int step = 0; step < ITERATIONS; step++) {
        const double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
        if (x * x + y * y > 4) return 0;
    }
    return 1;
}

/* The grid covers the upper half of the set: 2.5 wide and 1.25 high. */
static double estimate_area(int size, int rank, int ranks) {
    const double cell = 1.25 / size;
    long own = 0;
    long all = 0;
    for (int row = 0; row < size; row++) {
        const int owner = row * ranks / size;
        for (int column = 0; owner == rank && column < 2 * size; column++) {
            own += is_inside(-2 + (column + 0.5) * cell, (row + 0.5) * cell);
        }
    }
    MPI_Allreduce(&own, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return 2 * (double)all * cell * cell;
}

int main(int argc, char** argv) {
    int rank = 0;
    int ranks = 0;
    double area = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int round = 1; round <= ROUNDS; round++) area = estimate_area(60 * round, rank, ranks);
    if (rank == 0) printf("The area is about %.3f.\n", area);
    MPI_Finalize();
    return 0;
}
