/* Loops whose cost must not grow. See bench_growth.py.
 *
 *   growth LOOP N                     prints how much the largest rank grew, in bytes
 *   growth marks fresh|freed|live N   prints the nanoseconds of a mark, after N communicators
 */
#include <mpi.h>
#include <peerscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { MOST_RANKS = 256, PHASES = 20000 };

static int own_rank, ranks;

static void exchange(MPI_Comm comm) {
    int rank = 0;
    int size = 0;
    int received = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT,
                 (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
}

static void use(MPI_Comm comm) {
    int sum = 0;
    exchange(comm);
    MPI_Allreduce(&own_rank, &sum, 1, MPI_INT, MPI_SUM, comm);
}

static MPI_Comm named(long turn) {
    char name[32];
    MPI_Comm comm = MPI_COMM_NULL;
    snprintf(name, sizeof name, "step %ld", turn);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, name);
    return comm;
}

/* Another order of the ranks for each turn below 10!. Later ranks go anywhere. */
static void order_of(long turn, int* order) {
    unsigned seed = (unsigned)turn;
    for (int rank = 0; rank < ranks; turn /= ++rank) {
        const int other = (int)((rank < 10 ? turn : rand_r(&seed)) % (rank + 1));
        order[rank] = order[other];
        order[other] = rank;
    }
}

static MPI_Comm reordered(long turn) {
    int order[MOST_RANKS] = {0};
    MPI_Comm comm = MPI_COMM_NULL;
    order_of(turn, order);
    MPI_Comm_split(WORLD, 0, order[own_rank], &comm);
    return comm;
}

static MPI_Comm of_members(int count, const int* members) {
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Comm_create_group(WORLD, group, 0, &comm);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return comm;
}

static MPI_Comm from_group(long turn) {
    int order[MOST_RANKS] = {0};
    order_of(turn, order);
    return of_members(ranks, order);
}

/* Each turn divides the ranks anew into two sets. */
static MPI_Comm from_half(long turn) {
    int order[MOST_RANKS] = {0};
    int position = 0;
    order_of(turn, order);
    while (order[position] != own_rank) position++;
    const int half = ranks / 2;
    return position < half ? of_members(half, order) : of_members(ranks - half, order + half);
}

static MPI_Comm after_a_window(long turn) {
    MPI_Comm comm = named(turn);
    MPI_Win window = MPI_WIN_NULL;
    int* base = NULL;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, comm, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&own_rank, 1, MPI_INT, (own_rank + 1) % ranks, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return comm;
}

static long resident_bytes(void) {
    char line[256];
    long kibibytes = 0;
    FILE* file = fopen("/proc/self/status", "r");
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, "VmRSS:", 6) == 0) kibibytes = strtol(line + 6, NULL, 10);
    }
    if (file != NULL) fclose(file);
    return kibibytes * 1024;
}

static void churn(MPI_Comm (*make)(long), long turns) {
    usleep(100000); /* so that even the shortest job's collector is seen */
    const long before = resident_bytes();
    for (long turn = 0; turn < turns; turn++) {
        MPI_Comm comm = make(turn);
        use(comm);
        MPI_Comm_free(&comm);
    }
    long growth = resident_bytes() - before;
    MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, WORLD);
    if (own_rank == 0) printf("growth %ld\n", growth);
}

static void no_mark(void) {}
static void begin(void) { peerscope_phase_begin("short"); }
static void start(void) { MPI_Pcontrol(1); }
static void stop(void) { MPI_Pcontrol(0); }

/* Of processor time, for a phase with one message and one collective. */
static double nanoseconds(void (*before)(void), void (*after)(void)) {
    const clock_t began = clock();
    for (int phase = 0; phase < PHASES; phase++) {
        before();
        use(WORLD);
        after();
    }
    return 1e9 * (double)(clock() - began) / CLOCKS_PER_SEC / PHASES;
}

static void marks(const char* past, long communicators) {
    for (long turn = 0; turn < communicators && strcmp(past, "fresh") != 0; turn++) {
        MPI_Comm comm = named(turn);
        use(comm);
        if (strcmp(past, "freed") == 0) MPI_Comm_free(&comm);
    }
    const double unmarked = nanoseconds(no_mark, no_mark);
    printf("mark %.0f\n", (nanoseconds(begin, peerscope_phase_end) - unmarked) / 2);
    printf("MPI_Pcontrol %.0f\n", (nanoseconds(start, stop) - unmarked) / 2);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &own_rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc < 3 || ranks > MOST_RANKS) MPI_Abort(WORLD, 2);
    const long count = strtol(argv[argc - 1], NULL, 10);
    if (strcmp(argv[1], "names") == 0) churn(named, count);
    if (strcmp(argv[1], "orders") == 0) churn(reordered, count);
    if (strcmp(argv[1], "groups") == 0) churn(from_group, count);
    if (strcmp(argv[1], "sets") == 0) churn(from_half, count);
    if (strcmp(argv[1], "windows") == 0) churn(after_a_window, count);
    if (strcmp(argv[1], "marks") == 0) marks(argv[2], count);
    MPI_Finalize();
    return 0;
}
