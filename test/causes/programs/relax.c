/* Computes for most of a second, however it was compiled. */
#include <mpi.h>
#include <time.h>

enum { CELLS = 100000 };

__attribute__((noinline)) void relax(double* field, int cells) {
    for (int at = 1; at < cells - 1; at++) field[at] = (field[at - 1] + field[at + 1] + at) / 3;
}

int main(int count, char** words) {
    static double field[CELLS];
    MPI_Init(&count, &words);
    for (const clock_t end = clock() + CLOCKS_PER_SEC * 4 / 5; clock() < end;) relax(field, CELLS);
    MPI_Finalize();
    return field[1] < 0;
}
