/* chatty [append FILE | resume FILE | sum | ordered | bcast | triples]: does nothing but send. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { INTS = 3 << 18 };
static int out[INTS], in[INTS];

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature */
static void take_left(void* left, void* right, int* count, MPI_Datatype* type) {
    (void)type;
    memcpy(right, left, (size_t)*count * sizeof(int));
}

static void collectives(const char* shape) {
    MPI_Op operation = MPI_SUM;
    MPI_Datatype triple = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    if (strcmp(shape, "ordered") == 0) MPI_Op_create(take_left, 0, &operation);
    for (int step = 0; step < 600; step++) {
        if (strcmp(shape, "bcast") == 0) {
            MPI_Bcast(out, INTS, MPI_INT, 0, MPI_COMM_WORLD);
        } else if (strcmp(shape, "triples") == 0) {
            MPI_Bcast(out, INTS / 3, triple, 0, MPI_COMM_WORLD);
        } else {
            MPI_Allreduce(out, in, INTS, MPI_INT, operation, MPI_COMM_WORLD);
        }
    }
}

int main(int count, char** words) {
    int rank = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int resumes = count > 2 && strcmp(words[1], "resume") == 0 && access(words[2], F_OK) == 0;
    if (count == 2) collectives(words[1]);
    for (int step = resumes ? 60000 : 0; count != 2 && step < 80000; step++) {
        MPI_Sendrecv(out, 100, MPI_INT, 1 - rank, 0, in, 100, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    FILE* file = count > 2 && rank == 0 ? fopen(words[2], "a") : NULL;
    if (file != NULL && (fputc('x', file) == EOF || fclose(file) != 0)) return 1;
    if (rank == 0) puts("done");
    MPI_Finalize();
    return 0;
}
