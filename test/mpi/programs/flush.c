/* flush STEP...: on 2 ranks. A step is allocate, start, stop, free, name=TEXT, null, or a number
 * of bytes for rank 0 to send, broadcast and put. */
#include <string.h>
#include <sys/mman.h>

#include "pvars.h"

enum { MAX_BYTES = 1024, ROOM = 1 << 16 };

/* A copy that ends where readable memory does, so that reading past it faults. */
static const char* at_the_edge(const char* text) {
    char* pages = mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + ROOM, ROOM, PROT_NONE) == 0);
    const size_t size = strlen(text) + 1;
    return memcpy(pages + ROOM - size, text, size);
}

static void communicate(MPI_Win window, int bytes) {
    static char data[MAX_BYTES];
    CHECK(bytes > 0 && bytes <= MAX_BYTES);
    transfer(WORLD, 0, 1, bytes);
    MPI_Bcast(data, bytes, MPI_BYTE, 0, WORLD);
    if (world_rank() == 0) MPI_Put(data, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
    MPI_Win_flush_all(window);
}

int main(int argc, char** argv) {
    MPI_Init(NULL, NULL);
    open_session();
    char* base = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate_shared(MAX_BYTES, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_lock_all(0, window);
    const Pvar witness = started("pml_monitoring_messages_size", WORLD);

    Pvar flush = {MPI_T_PVAR_HANDLE_NULL, 0};
    for (int i = 1; i < argc; i++) {
        const char* step = argv[i];
        if (strcmp(step, "allocate") == 0) {
            CHECK(try_bind("pml_monitoring_flush", NULL, &flush) == MPI_SUCCESS);
        } else if (strcmp(step, "start") == 0) {
            start(flush);
        } else if (strcmp(step, "stop") == 0) {
            stop(flush);
        } else if (strcmp(step, "free") == 0) {
            release(flush);
        } else if (step[0] == 'n') {
            const char* name =
                strcmp(step, "null") == 0 ? NULL : at_the_edge(step + strlen("name="));
            CHECK(MPI_T_pvar_write(session, flush.handle, name) == MPI_SUCCESS);
        } else {
            communicate(window, (int)strtol(step, NULL, 10));
        }
    }

    show_pvar("witness", witness);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    close_session();
    MPI_Finalize();
    return 0;
}
