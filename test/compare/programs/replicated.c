/* Every rank does the same 0.3 s of work. */
#include <time.h>

#include "testing.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const clock_t start = clock();
    while (clock() - start < CLOCKS_PER_SEC * 3 / 10) {
    }
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return 0;
}
