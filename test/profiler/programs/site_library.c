#include "testing.h"

static void hidden_broadcast(int* data) {
    MPI_Bcast(data, 2, MPI_INT, 0, WORLD); /* in the library */
    data[0]++;
}

void from_library(void) {
    int data[2] = {0};
    hidden_broadcast(data);
    MPI_Barrier(WORLD);
}
