/* unreadable [abandon]: sets up, sends and uses a file, twice, from frames that crash whoever tries
 * to unwind them, as those of a coroutine or a compiler at run time may. On 2 ranks; build it
 * without optimisation. */
#include <setjmp.h>

#include "phases.h"

/* Tells an unwinder that this frame ends at address 0. */
#define UNREADABLE __asm__ volatile(".cfi_escape 0x0f, 1, 0x30")

enum { WORDS = 64 };

static jmp_buf outside;
static int jump_out;

/* ROMIO calls some routines by their public names, which leads it through a wrapper like this. */
int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win* win) {
    UNREADABLE;
    return PMPI_Win_create(base, size, unit, info, comm, win);
}

static int on_copy(MPI_Comm comm, int key, void* state, void* in, void* out, int* keep) {
    UNREADABLE;
    (void)comm, (void)key, (void)state, (void)in, (void)out;
    transfer(WORLD, 0, 1, 1000);
    if (jump_out) longjmp(outside, 1);
    MPI_Bcast(&key, 1, MPI_INT, 0, WORLD);
    *keep = 0;
    return MPI_SUCCESS;
}

static void use_file(Pvar flush, MPI_Comm comm) {
    UNREADABLE;
    static int data[WORDS];
    MPI_File file = MPI_FILE_NULL;
    MPI_Datatype spaced = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    const MPI_Offset first = (MPI_Offset)sizeof(int) * world_rank();
    PHASE(flush, MPI_File_open, comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
          &file);
    PHASE(flush, MPI_File_set_view, file, first, MPI_INT, spaced, "native", MPI_INFO_NULL);
    PHASE(flush, MPI_File_write_all, file, data, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    PHASE(flush, MPI_File_write_at_all, file, 0, data, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    PHASE(flush, MPI_File_read_at_all, file, 0, data, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    PHASE(flush, MPI_File_close, &file);
    if (world_rank() == 0) MPI_File_delete("data", MPI_INFO_NULL);
}

static void set_up(Pvar flush) {
    UNREADABLE;
    static char memory[8];
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_group(WORLD, &all);
    PHASE(flush, MPI_Comm_dup, WORLD, &comm);
    PHASE(flush, MPI_Comm_split, WORLD, 0, 0, &comm);
    PHASE(flush, MPI_Comm_create_group, WORLD, all, 0, &comm);
    PHASE(flush, MPI_Win_create, memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_free(&window);
    end_phase(flush, "between");
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    end_phase(flush, "MPI_Comm_idup");
}

/* Leaves MPI_File_open from its callback, and goes on with a new communicator. */
static void abandon_open(MPI_Comm comm) {
    static MPI_File file;
    jump_out = 1;
    if (!setjmp(outside)) MPI_File_open(comm, "data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_Comm later = named_copy(WORLD, "later");
    transfer(later, 1, 0, 7);
    MPI_Bcast(&jump_out, 1, MPI_INT, 1, later);
}

int main(int argc, char** argv) {
    UNREADABLE;
    (void)argv;
    MPI_Init(NULL, NULL);
    open_session();
    const Pvar flush = bound("pml_monitoring_flush", WORLD);
    MPI_Comm with_callback = named_copy(WORLD, "with a callback");
    int key = 0;
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(with_callback, key, NULL);
    for (int round = 0; round < 2; round++) {
        int sum = 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, with_callback);
        use_file(flush, with_callback);
        set_up(flush);
        MPI_Send(&sum, 1, MPI_INT, world_rank(), 0, WORLD);
        MPI_Recv(&sum, 1, MPI_INT, world_rank(), 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (argc > 1) abandon_open(with_callback);
    close_session();
    MPI_Finalize();
    return 0;
}
