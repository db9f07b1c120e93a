/* What the test programs share. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

static inline void check(int holds, const char* condition, const char* file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    abort();
}

/* Asks the launcher, so that it also works before MPI_Init and after MPI_Finalize. */
static inline int world_rank(void) {
    const char* rank = getenv("OMPI_COMM_WORLD_RANK");
    return rank ? atoi(rank) : 0;
}

/* Hands values to the test, which reads them with Job.shown. It uses a file for each rank because
 * mpirun may splice the lines that several ranks print. */
static inline void show_all(const char* key, const long long* values, int count) {
    char name[32];
    snprintf(name, sizeof name, "shown.%d", world_rank());
    FILE* file = fopen(name, "a");
    CHECK(!!file);
    fputs(key, file);
    for (int i = 0; i < count; i++) fprintf(file, "\t%lld", values[i]);
    fputc('\n', file);
    fclose(file);
}

static inline void show(const char* key, long long value) { show_all(key, &value, 1); }

/* One message between two ranks of `comm`; every rank may call it. */
static inline void transfer(MPI_Comm comm, int source, int destination, int bytes) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    char* data = (char*)calloc(2, bytes + 1);
    MPI_Sendrecv(data, bytes, MPI_BYTE, rank == source ? destination : MPI_PROC_NULL, 0,
                 data + bytes, bytes, MPI_BYTE, rank == destination ? source : MPI_PROC_NULL, 0,
                 comm, MPI_STATUS_IGNORE);
    free(data);
}

static inline MPI_Comm named_copy(MPI_Comm comm, const char* name) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_set_name(copy, name);
    return copy;
}
