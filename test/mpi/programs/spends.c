/* spends WAY: both ranks work for a while, and then spend a while in that way. They show both in
 * nanoseconds. What takes a processor is clocked by the time on it, which a busy machine leaves. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "../../support/stopwatch.h"

enum { MILLISECONDS = 600, QUEUED = 2000 };

static char data[1 << 20];
static int ends[2];

static long long on_processor(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void work(void) {
    for (volatile int step = 0; step < 100000; step++) continue;
}

static void writes(void) {
    static int file;
    if (file == 0) file = open(world_rank() ? "out.1" : "out.0", O_WRONLY | O_CREAT, 0600);
    CHECK(pwrite(file, data, sizeof data, 0) == sizeof data);
}

static void system_calls(void) { CHECK(getrandom(data, 1 << 16, 0) > 0); }

/* None of these calls polls, or lasts more than some microseconds. */
static void matching(void) {
    static MPI_Request requests[QUEUED];
    for (int tag = 0; tag < QUEUED; tag++) {
        MPI_Irecv(data + tag, 1, MPI_CHAR, 0, tag, MPI_COMM_SELF, &requests[tag]);
    }
    for (int tag = QUEUED - 1; tag >= 0; tag--) MPI_Send("", 1, MPI_CHAR, 0, tag, MPI_COMM_SELF);
    MPI_Waitall(QUEUED, requests, MPI_STATUSES_IGNORE);
}

static void constructors(void) {
    for (int step = 0; step < 20; step++) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_split(MPI_COMM_SELF, 0, 0, &comm);
        MPI_Comm_free(&comm);
    }
}

static void probes(void) {
    for (int step = 0, found = 0; step < 5000; step++) {
        MPI_Iprobe(0, 1, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
}

static void clocks(void) {
    for (int step = 0; step < 5000; step++) MPI_Wtime();
}

static void sleeps(void) { sleep_ms(MILLISECONDS); }

static void* type_late(void* nothing) {
    sleeps();
    CHECK(write(ends[1], "", 1) == 1);
    return nothing;
}

static void input(void) {
    pthread_t typist;
    CHECK(pipe(ends) == 0 && pthread_create(&typist, NULL, type_late, NULL) == 0);
    CHECK(read(ends[0], data, 1) == 1 && pthread_join(typist, NULL) == 0);
}

static void late_receive(void) {
    if (world_rank() == 0) MPI_Ssend("", 1, MPI_CHAR, 1, 0, WORLD);
    if (world_rank() == 1) sleeps(), MPI_Recv(data, 1, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static const struct Way {
    const char* name;
    void (*step)(void);
    long long (*clock)(void);
} ways[] = {{"work", work, on_processor},
            {"writes", writes, on_processor},
            {"system_calls", system_calls, on_processor},
            {"matching", matching, on_processor},
            {"constructors", constructors, on_processor},
            {"probes", probes, on_processor},
            {"clocks", clocks, on_processor},
            {"sleeps", sleeps, nanoseconds},
            {"input", input, nanoseconds},
            {"late_receive", late_receive, nanoseconds}};

static long long spend(const struct Way* way) {
    const long long began = way->clock();
    do way->step();
    while (way->clock == on_processor && on_processor() - began < MILLISECONDS * 1000000LL);
    return way->clock() - began;
}

int main(int count, char** words) {
    const int is_late = strcmp(words[1], "before_init") == 0;
    long long spent = is_late && world_rank() == 1 ? sleep_ms(2L * MILLISECONDS) : 0;
    int level = 0;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &level);
    const long long worked = spend(&ways[0]);
    for (int at = 1; at < COUNT_OF(ways); at++) {
        if (strcmp(words[1], ways[at].name) == 0) spent = spend(&ways[at]);
    }
    MPI_Finalize();
    show("worked", worked);
    show("spent", spent);
    return 0;
}
