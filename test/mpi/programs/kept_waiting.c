/* Rank 1 keeps rank 0 waiting in one kind of call after another. For each, rank 0 shows the
 * microseconds by its own clock, and then by each pvar. */
#include <unistd.h>

#include "pvars.h"

static const char* const names[] = {"elapsed",    "in_mpi",    "point_to_point", "waiting",
                                    "collective", "one_sided", "file",           "other"};
static Pvar pvars[COUNT_OF(names)];
static int value;
static MPI_Win window;
static MPI_File file;
static MPI_Comm copy;

static void send_or(void (*receive)(void)) {
    if (world_rank() == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    if (world_rank() == 0) receive();
}

static void recv(void) { MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); }

static void waitall(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

static void tests(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void probes(void) {
    for (int found = 0; !found;) MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    recv();
}

static void make_call(int kind) {
    void (*const receives[])(void) = {recv, waitall, tests, probes};
    if (kind < COUNT_OF(receives)) send_or(receives[kind]);
    if (kind == 4) MPI_Barrier(WORLD);
    if (kind == 5) MPI_Win_fence(0, window);
    if (kind == 6) MPI_File_set_size(file, 8);
    if (kind == 7) MPI_Comm_dup(WORLD, &copy);
    if (kind == 8 && world_rank() == 0) usleep(100000);
}

static void read_all(long long sign, long long* microseconds) {
    microseconds[0] += sign * (long long)(MPI_Wtime() * 1e6);
    for (int at = 0; at < COUNT_OF(names); at++) {
        double seconds = 0;
        CHECK(MPI_T_pvar_read(session, pvars[at].handle, &seconds) == MPI_SUCCESS);
        microseconds[at + 1] += sign * (long long)(seconds * 1e6);
    }
}

int main(int count, char** words) {
    const char* const calls[] = {"recv",  "waitall", "tests", "probes", "barrier",
                                 "fence", "file",    "dup",   "sleep"};
    MPI_Init(&count, &words);
    open_session();
    for (int at = 0; at < COUNT_OF(names); at++) {
        char name[64];
        snprintf(name, sizeof name, "pml_monitoring_time_%s", names[at]);
        CHECK(try_bind(name, NULL, &pvars[at]) == MPI_SUCCESS && pvars[at].count == 1);
        show("started", MPI_T_pvar_start(session, pvars[at].handle) == MPI_SUCCESS);
    }
    void* base = NULL;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, (void*)&base, &window);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int kind = 0; kind < COUNT_OF(calls); kind++) {
        long long microseconds[COUNT_OF(names) + 1] = {0};
        MPI_Barrier(WORLD);
        read_all(-1, microseconds);
        if (world_rank() == 1) usleep(200000);
        make_call(kind);
        read_all(1, microseconds);
        show_all(calls[kind], microseconds, COUNT_OF(microseconds));
    }
    MPI_File_close(&file);
    MPI_Win_free(&window);
    close_session();
    MPI_Finalize();
    return 0;
}
