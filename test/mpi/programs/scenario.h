/* The frame of the programs that support/scenario.py writes. */
#pragma once

#include "testing.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(routine) MPI_##routine
#else
#include <mpi-ext.h>
#define PERSISTENT(routine) MPIX_##routine
#endif

enum { MAX_BUFFERS = 1 << 16, BSEND_BYTES = 1 << 24 };

static MPI_Datatype strided; /* 3 ints with gaps: size 12, extent 20 */
static MPI_Datatype nothing; /* size 0 */
static struct {
    int* words;
    long count;
} buffers[MAX_BUFFERS];
static int buffer_count;
static unsigned long long digest;

static inline void fill(int* words, long count) {
    const int seed = 31 * world_rank() + buffer_count;
    for (long i = 0; i < count; i++) words[i] = (int)((seed + i) % 101);
}

static inline void add_to_digest(const int* words, long count) {
    for (long i = 0; i < count; i++) digest = digest * 1000003 + (unsigned)words[i];
}

/* Memory that lives to the end, when its contents go into the digest of the rank's results. */
static inline void* buffer(long bytes) {
    CHECK(buffer_count < MAX_BUFFERS);
    const long count = bytes / (long)sizeof(int) + 1;
    int* words = malloc(count * sizeof(int));
    fill(words, count);
    buffers[buffer_count].words = words;
    buffers[buffer_count++].count = count;
    return words;
}

/* Calls this rank's part. With any argument, the program asks for MPI_THREAD_MULTIPLE. */
static inline int play(int argc, void (*const parts[])(void)) {
    const int level = argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(NULL, NULL, level, &provided);
    CHECK(provided == level);
    MPI_Type_vector(3, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    static char bsend_space[BSEND_BYTES];
    MPI_Buffer_attach(bsend_space, BSEND_BYTES);

    parts[world_rank()]();

    MPI_Finalize();
    for (int i = 0; i < buffer_count; i++) add_to_digest(buffers[i].words, buffers[i].count);
    show("digest", (long long)digest);
    return 0;
}
