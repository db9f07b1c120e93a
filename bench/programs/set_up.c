/* set_up N OPERATION: makes the call N times to warm up, and N times more under callgrind. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/callgrind.h>

#define WORLD MPI_COMM_WORLD

enum { WORDS = 16 };

static int rank;
static int data[WORDS];
static MPI_Comm comm;
static MPI_Group everyone;
static MPI_File file;

static void duplicate(void) {
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_free(&comm);
}

static void split(void) {
    MPI_Comm_split(WORLD, 0, rank, &comm);
    MPI_Comm_free(&comm);
}

static void create_group(void) {
    MPI_Comm_create_group(WORLD, everyone, 0, &comm);
    MPI_Comm_free(&comm);
}

static void write_all(void) { MPI_File_write_all(file, data, WORDS, MPI_INT, MPI_STATUS_IGNORE); }

static const struct {
    const char* name;
    void (*call)(void);
} operations[] = {{"Comm_dup", duplicate},
                  {"Comm_split", split},
                  {"Comm_create_group", create_group},
                  {"File_write_all", write_all}};

/* The ranks' words interleave, so that they have to exchange them. */
static void open_file(void) {
    int ranks = 0;
    MPI_Datatype spaced = MPI_DATATYPE_NULL;
    MPI_Comm_size(WORLD, &ranks);
    MPI_Type_create_resized(MPI_INT, 0, ranks * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native",
                      MPI_INFO_NULL);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const long calls = strtol(argv[1], NULL, 10);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_group(WORLD, &everyone);
    open_file();
    CALLGRIND_START_INSTRUMENTATION;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(argv[2], operations[i].name) != 0) continue;
        for (long call = 0; call < 2 * calls; call++) {
            if (call == calls) CALLGRIND_TOGGLE_COLLECT;
            operations[i].call();
        }
    }
    CALLGRIND_DUMP_STATS;
    CALLGRIND_STOP_INSTRUMENTATION;
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
