/* churn WHAT TURNS: makes, uses and frees something in a loop, and shows how much memory grew. */
#include <malloc.h>
#include <string.h>

#include "testing.h"

static void communicators(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    transfer(comm, 0, 1, 8);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}

static void requests(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Send_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
    MPI_Start(&request);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void collectives(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void windows(void) {
    char* base = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(base, 1, MPI_BYTE, 0, 1 + world_rank(), 1, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

/* The heap in use, plus mappings made without malloc. */
static long long memory(void) {
    char line[128] = "";
    FILE* file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fgets(line, sizeof line, file) != NULL);
    fclose(file);
    const struct mallinfo2 heap = mallinfo2();
    return strtoll(line, NULL, 10) * 4096 - (long long)heap.fordblks;
}

int main(int argc, char** argv) {
    CHECK(argc == 3);
    void (*turn)(void) = windows;
    if (strcmp(argv[1], "communicators") == 0) turn = communicators;
    if (strcmp(argv[1], "requests") == 0) turn = requests;
    if (strcmp(argv[1], "collectives") == 0) turn = collectives;
    const long turns = strtol(argv[2], NULL, 10);
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 200; i++) turn();
    const long long before = memory();
    for (long i = 0; i < turns; i++) turn();
    show("growth", memory() - before);
    MPI_Finalize();
    return 0;
}
