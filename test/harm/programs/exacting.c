/* exacting ROUTINE...: calls each collective in the legal ways on which an algorithm may fail, and
 * aborts at a wrong result. Its operation does not commute, its buffers may be in place, its root
 * varies, and ranks describe the same data with different datatypes. */
#include <string.h>

#include "testing.h"

enum { MOST_RANKS = 16, LARGEST = 30000 };

static int rank, ranks, count, root, in_place;
static unsigned out[MOST_RANKS * LARGEST], in[MOST_RANKS * LARGEST];
static int counts[MOST_RANKS], places[MOST_RANKS];
static MPI_Op operation;
/* Of `count` numbers. Odd ranks take three at a time. */
static MPI_Datatype own_type;
static int own_count;

/* A number is the function a * x + b on 16 bits, and the operation applies one after the other. */
static unsigned composed(unsigned left, unsigned right) {
    return ((left >> 16) * (right >> 16)) << 16 | (((left >> 16) * right + left) & 0xffff);
}

static void compose(void* left, void* right, int* length, MPI_Datatype* type) {
    (void)type;
    unsigned* result = right;
    for (int at = 0; at < *length; at++) result[at] = composed(((unsigned*)left)[at], result[at]);
}

static unsigned value(int from, int at) { return (from * 2654435761U + at * 40503U) | 0x10000; }

static void expect_reduced(int first, int of_ranks) {
    for (int at = 0; at < count && of_ranks > 0; at++) {
        unsigned result = value(0, first + at);
        for (int from = 1; from < of_ranks; from++) {
            const unsigned next = value(from, first + at);
            result = operation == MPI_SUM ? result + next : composed(result, next);
        }
        CHECK(in[at] == result);
    }
}

static void expect_block(int block, int from, int first) {
    for (int at = 0; at < count; at++) CHECK(in[block * count + at] == value(from, first + at));
}

static const void* source(int may_be_in_place) {
    if (!in_place || !may_be_in_place) return out;
    memcpy(in, out, sizeof *in * ranks * count);
    return MPI_IN_PLACE;
}

static const void* own_block(int may_be_in_place) {
    if (!in_place || !may_be_in_place) return out;
    memcpy(in + (size_t)rank * count, out, sizeof *in * count);
    return MPI_IN_PLACE;
}

static void reduce(const char* routine) {
    const int left_out = root == 0 ? ranks : 1;
    for (int each = 0; each < ranks; each++) counts[each] = each == left_out ? 0 : count;
    if (!strcmp(routine, "allreduce")) {
        MPI_Allreduce(source(1), in, count, MPI_UNSIGNED, operation, WORLD);
        expect_reduced(0, ranks);
    } else if (!strcmp(routine, "reduce")) {
        MPI_Reduce(source(rank == root), in, count, MPI_UNSIGNED, operation, root, WORLD);
        expect_reduced(0, rank == root ? ranks : 0);
    } else if (!strcmp(routine, "reduce_scatter")) {
        MPI_Reduce_scatter(source(1), in, counts, MPI_UNSIGNED, operation, WORLD);
        expect_reduced((rank - (rank > left_out)) * count, rank == left_out ? 0 : ranks);
    } else if (!strcmp(routine, "reduce_scatter_block")) {
        MPI_Reduce_scatter_block(source(1), in, count, MPI_UNSIGNED, operation, WORLD);
        expect_reduced(rank * count, ranks);
    } else if (!strcmp(routine, "scan")) {
        MPI_Scan(source(1), in, count, MPI_UNSIGNED, operation, WORLD);
        expect_reduced(0, rank + 1);
    } else {
        CHECK(!strcmp(routine, "exscan"));
        MPI_Exscan(source(1), in, count, MPI_UNSIGNED, operation, WORLD);
        expect_reduced(0, rank);
    }
}

static void call(const char* routine) {
    int gathered = ranks;
    int first = 0;
    for (int each = 0; each < ranks; each++) {
        counts[each] = own_count, places[each] = each * own_count;
    }
    if (!strcmp(routine, "bcast")) {
        if (rank == root) memcpy(in, out, sizeof *in * count);
        MPI_Bcast(in, own_count, own_type, root, WORLD);
        return expect_block(0, root, 0);
    }
    if (!strcmp(routine, "scatter")) {
        const int stays = in_place && rank == root;
        MPI_Scatter(out, own_count, own_type, stays ? MPI_IN_PLACE : in, own_count, own_type, root,
                    WORLD);
        return stays ? (void)0 : expect_block(0, root, rank * count);
    }
    if (!strcmp(routine, "gather")) {
        MPI_Gather(own_block(rank == root), own_count, own_type, in, own_count, own_type, root,
                   WORLD);
        gathered = rank == root ? ranks : 0;
    } else if (!strcmp(routine, "allgather")) {
        MPI_Allgather(own_block(1), own_count, own_type, in, own_count, own_type, WORLD);
    } else if (!strcmp(routine, "allgatherv")) {
        MPI_Allgatherv(own_block(1), own_count, own_type, in, counts, places, own_type, WORLD);
    } else if (!strcmp(routine, "alltoall")) {
        MPI_Alltoall(source(1), own_count, own_type, in, own_count, own_type, WORLD);
        first = rank * count;
    } else if (!strcmp(routine, "alltoallv")) {
        MPI_Alltoallv(source(1), counts, places, own_type, in, counts, places, own_type, WORLD);
        first = rank * count;
    } else {
        return reduce(routine);
    }
    for (int from = 0; from < gathered; from++) expect_block(from, from, first);
}

int main(int argc, char** argv) {
    const int sizes[] = {3, 33, 3003, LARGEST};
    MPI_Datatype triple = MPI_DATATYPE_NULL;
    MPI_Op ordered = MPI_OP_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(ranks <= MOST_RANKS);
    MPI_Op_create(compose, 0, &ordered);
    MPI_Type_contiguous(3, MPI_UNSIGNED, &triple);
    MPI_Type_commit(&triple);
    own_type = rank % 2 ? triple : MPI_UNSIGNED;
    for (int word = 1; word < argc; word++) {
        for (int way = 0; way < 8 * COUNT_OF(sizes); way++) {
            in_place = way % 2;
            operation = way / 2 % 2 ? ordered : MPI_SUM;
            root = way / 4 % 2 ? ranks / 2 : 0;
            count = sizes[way / 8];
            own_count = rank % 2 ? count / 3 : count;
            for (int at = 0; at < ranks * count; at++) out[at] = value(rank, at), in[at] = 0;
            call(argv[word]);
        }
    }
    MPI_Finalize();
}
