/* Communicates from callbacks, which run while a call to the library is under way. */
#include "testing.h"

static void communicate(int bytes) {
    static char data[1000];
    transfer(WORLD, 0, 1, bytes);
    MPI_Bcast(data, bytes, MPI_BYTE, 0, WORLD);
}

static int on_copy(MPI_Comm comm, int key, void* state, void* in, void* out, int* keep) {
    (void)comm, (void)key, (void)state;
    communicate(1);
    *(void**)out = in;
    *keep = 1;
    return MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)state;
    communicate(*(int*)value);
    return MPI_SUCCESS;
}

static void on_error(MPI_Comm* comm, int* code, ...) {  // NOLINT(readability-non-const-parameter)
    (void)comm, (void)code;
    communicate(100);
}

int main(void) {
    static int at_free = 10;
    static int at_finalize = 1000;
    MPI_Init(NULL, NULL);
    int copied = 0;
    int deleted = 0;
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &copied, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &deleted, NULL);

    MPI_Comm_set_attr(WORLD, copied, NULL);
    MPI_Comm copy = named_copy(WORLD, "copy");
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(copy, handler);
    MPI_Bcast(&copied, 1, MPI_INT, 99, copy);
    MPI_Comm_set_attr(copy, deleted, &at_free);
    MPI_Comm_free(&copy);

    MPI_Comm_set_attr(MPI_COMM_SELF, deleted, &at_finalize);
    MPI_Finalize();
    return 0;
}
