/* A second opinion on real applications: preloaded, it counts their calls at the MPI interface and
 * shows bytes and messages for each world rank. It knows the calls of hpcc and ScaLAPACK. */
#include "testing.h"

enum { MAX_RANKS = 64 };

typedef struct {
    long long bytes[MAX_RANKS];
    long long messages[MAX_RANKS];
} Row;

static Row sends;
static Row collectives;

static void add(Row* row, MPI_Comm comm, int peer, int count, MPI_Datatype type) {
    if (peer == MPI_PROC_NULL) return;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    int rank = 0;
    MPI_Count size = 0;
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &peer, world, &rank);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    PMPI_Type_size_x(type, &size);
    CHECK(rank >= 0 && rank < MAX_RANKS);
    row->bytes[rank] += count * size;
    row->messages[rank]++;
}

/* A negative root stands for every rank. Calls without data are among those that no component
 * sees, except for a barrier. */
static void add_collective(MPI_Comm comm, int root, int count, MPI_Datatype type) {
    int rank = 0;
    int ranks = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    if (root >= 0 && root != rank) return;
    for (int peer = 0; peer < ranks; peer++) {
        if (peer != rank) add(&collectives, comm, peer, count, type);
    }
}

#define SEND_PARAMETERS \
    const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define BLOCKING(name)                                          \
    int MPI_##name(SEND_PARAMETERS) {                           \
        add(&sends, comm, peer, count, type);                   \
        return PMPI_##name(data, count, type, peer, tag, comm); \
    }
#define NONBLOCKING(name)                                                \
    int MPI_##name(SEND_PARAMETERS, MPI_Request* request) {              \
        add(&sends, comm, peer, count, type);                            \
        return PMPI_##name(data, count, type, peer, tag, comm, request); \
    }

BLOCKING(Send)
BLOCKING(Ssend)
BLOCKING(Rsend)
NONBLOCKING(Isend)
NONBLOCKING(Issend)

int MPI_Sendrecv(const void* out, int count, MPI_Datatype type, int peer, int tag, void* in,
                 int in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm,
                 MPI_Status* status) {
    add(&sends, comm, peer, count, type);
    return PMPI_Sendrecv(out, count, type, peer, tag, in, in_count, in_type, source, in_tag, comm,
                         status);
}

int MPI_Barrier(MPI_Comm comm) {
    add_collective(comm, -1, 0, MPI_BYTE);
    return PMPI_Barrier(comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    if (count) add_collective(comm, root, count, type);
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Reduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
    if (count) add_collective(comm, root, count, type);
    return PMPI_Reduce(out, in, count, type, op, root, comm);
}

int MPI_Allreduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
    if (count) add_collective(comm, -1, count, type);
    return PMPI_Allreduce(out, in, count, type, op, comm);
}

int MPI_Gather(const void* out, int count, MPI_Datatype type, void* in, int in_count,
               MPI_Datatype in_type, int root, MPI_Comm comm) {
    if (in_count) add_collective(comm, root, in_count, in_type);
    return PMPI_Gather(out, count, type, in, in_count, in_type, root, comm);
}

int MPI_Alltoall(const void* out, int count, MPI_Datatype type, void* in, int in_count,
                 MPI_Datatype in_type, MPI_Comm comm) {
    if (in_count) add_collective(comm, -1, in_count, in_type);
    return PMPI_Alltoall(out, count, type, in, in_count, in_type, comm);
}

int MPI_Finalize(void) {
    show_all("E bytes", sends.bytes, MAX_RANKS);
    show_all("E messages", sends.messages, MAX_RANKS);
    show_all("C bytes", collectives.bytes, MAX_RANKS);
    show_all("C messages", collectives.messages, MAX_RANKS);
    return PMPI_Finalize();
}
