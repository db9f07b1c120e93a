/* lives SEED SECONDS: a job for two ranks that is drawn from the seed, and knows where its time
 * went. Each rank clocks what it does outside MPI; the rest of its run was in MPI. It prints
 * "program ..." and, for each rank, "truth RANK USE=SECONDS ...". */
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
/* libfabric never returns from posting more receives than about a thousand. */
enum { MOST = 1 << 22, PIECE = 1 << 16, QUEUED = 900 };
enum Use { COMPUTING, FILES, KERNEL, ASLEEP, STOPPED, IN_FILE_CALLS, USES };
static const char* const use_names[] = {"computing", "files",   "kernel",
                                        "asleep",    "stopped", "mpi_io"};

static char out[MOST], in[MOST];
static int me, other, file, silent_pipe[2];
static double spent[USES];
static MPI_Request requests[2];
static MPI_Win win;
static MPI_File shared_file;
static atomic_int is_over;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Both ranks draw the same numbers. */
static double between(double least, double most) { return least * pow(most / least, drand48()); }
static int one_of(int count) { return (int)(drand48() * count); }
static int bytes_for(double seconds) { return (int)fmin(8 + seconds * 4e9, MOST); }

/* ---- Outside MPI: each lasts about as long as it is told. */

static void work(double seconds) {
    const double start = now();
    double end = start;
    int readings = 1;
    for (; end - start < seconds; readings++) end = now();
    /* The halves of the first and last reading that lie outside are work too. */
    spent[COMPUTING] += (end - start) * readings / (readings > 1 ? readings - 1 : 1);
}

static void repeat(enum Use use, void (*piece)(void), double seconds) {
    const double start = now();
    do piece();
    while (now() - start < seconds);
    spent[use] += now() - start;
}

static void write_piece(void) {
    static int pieces;
    if (write(file, out, PIECE) < 0 || ++pieces % (MOST / PIECE) == 0) lseek(file, 0, SEEK_SET);
}
static void sync_piece(void) { write_piece(), fsync(file); }
static void random_piece(void) {
    if (getrandom(in, PIECE / 4, 0) < 0) abort();
}
static void fault_piece(void) {
    munmap(mmap(NULL, PIECE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), PIECE);
}
static void writes(double seconds) { repeat(FILES, write_piece, seconds); }
static void syncs(double seconds) { repeat(FILES, sync_piece, seconds); }
static void system_calls(double seconds) { repeat(KERNEL, random_piece, seconds); }
static void faults(double seconds) { repeat(KERNEL, fault_piece, seconds); }

static void naps(double seconds) {
    const double start = now();
    usleep((useconds_t)(seconds * 1e6));
    spent[ASLEEP] += now() - start;
}

static void input(double seconds) {
    const double start = now();
    poll(&(struct pollfd){silent_pipe[0], POLLIN, 0}, 1, (int)ceil(seconds * 1e3));
    spent[ASLEEP] += now() - start;
}

static void stop(double seconds) {
    if (fork() == 0) {
        usleep((useconds_t)(seconds * 1e6));
        _exit(kill(getppid(), SIGCONT));
    }
    const double start = now();
    (void)raise(SIGSTOP);
    spent[STOPPED] += now() - start;
    wait(NULL);
}

/* ---- In MPI: likewise, where that can be arranged. */

static void exchange(double seconds) {
    const int bytes = bytes_for(seconds);
    MPI_Sendrecv(out, bytes, MPI_CHAR, other, 0, in, bytes, MPI_CHAR, other, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void sums(double seconds) {
    MPI_Allreduce(out, in, bytes_for(seconds / 2) / 8, MPI_LONG, MPI_SUM, WORLD);
}

static void puts_and_flush(double seconds) {
    const int bytes = bytes_for(seconds);
    MPI_Put(out, bytes, MPI_CHAR, other, 0, bytes, MPI_CHAR, win);
    MPI_Win_flush(other, win);
}

/* Matching the last of a long queue first takes time without polling. */
static void queue(double seconds) {
    const int length = (int)fmin(1 + sqrt(seconds * 2e8), QUEUED);
    static MPI_Request posted[QUEUED];
    for (int tag = 0; tag < length; tag++) {
        MPI_Irecv(in + tag, 1, MPI_CHAR, 0, tag, MPI_COMM_SELF, &posted[tag]);
    }
    for (int tag = length - 1; tag >= 0; tag--) MPI_Send(out, 1, MPI_CHAR, 0, tag, MPI_COMM_SELF);
    MPI_Waitall(length, posted, MPI_STATUSES_IGNORE);
}

static void be_late(double seconds) {
    if (me) work(seconds);
}

static void post(double seconds) {
    be_late(seconds);
    MPI_Irecv(in, 8, MPI_CHAR, other, 0, WORLD, requests);
    MPI_Isend(out, 8, MPI_CHAR, other, 0, WORLD, requests + 1);
}

static void test_until_done(useconds_t pause) {
    for (int done = 0; MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE), !done;) {
        if (pause) usleep(pause);
    }
}

static void waits(double seconds) { post(seconds), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); }
static void tests(double seconds) { post(seconds), test_until_done(0); }
static void napping_tests(double seconds) { post(seconds), test_until_done(300); }

static void probes(double seconds) {
    be_late(seconds);
    MPI_Send(out, 8, MPI_CHAR, other, 0, WORLD);
    for (int found = 0; !found;) MPI_Iprobe(other, 0, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Recv(in, 8, MPI_CHAR, other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void overlap(double seconds) {
    MPI_Irecv(in, 8, MPI_CHAR, other, 0, WORLD, requests);
    for (int step = 0, done = 0; step < 10; step++) {
        work(seconds / 10), MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    }
    MPI_Send(out, 8, MPI_CHAR, other, 0, WORLD);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void blocked_sends(double seconds) {
    be_late(seconds);
    if (me) MPI_Recv(in, 8, MPI_CHAR, other, 0, WORLD, MPI_STATUS_IGNORE);
    if (!me) MPI_Ssend(out, 8, MPI_CHAR, other, 0, WORLD);
}

static void constructors(double seconds) {
    MPI_Comm made[3];
    be_late(seconds / 2);
    MPI_Comm_split(WORLD, 0, me, made);
    MPI_Comm_dup(made[0], made + 1);
    MPI_Cart_create(made[1], 1, (int[]){2}, (int[]){0}, 0, made + 2);
    for (int each = 0; each < COUNT(made); each++) MPI_Comm_free(made + each);
}

static void mpi_io(double seconds) {
    const double start = now();
    MPI_File_write_at_all(shared_file, (MPI_Offset)me * MOST, out, bytes_for(seconds / 4), MPI_CHAR,
                          MPI_STATUS_IGNORE);
    spent[IN_FILE_CALLS] += now() - start;
}

struct Part {
    const char* name;
    void (*run)(double seconds);
    double shortest; /* that it can last, and still be what its name says */
};
#define PART(name, shortest) \
    { #name, name, shortest }
static const struct Part inside[] = {
    PART(exchange, 0),   PART(sums, 0),          PART(puts_and_flush, 0),   PART(queue, 0),
    PART(waits, 0),      PART(tests, 0),         PART(napping_tests, 1e-3), PART(probes, 0),
    PART(overlap, 1e-4), PART(blocked_sends, 0), PART(constructors, 1e-5),  PART(mpi_io, 1e-5)};
static const struct Part outside[] = {
    PART(work, 0),      PART(writes, 2e-5), PART(syncs, 1e-3), PART(system_calls, 5e-5),
    PART(faults, 2e-5), PART(naps, 5e-4),   PART(input, 1e-3)};

static const struct Part* draw(const struct Part* parts, int count, double scale) {
    while (1) {
        const struct Part* part = &parts[one_of(count)];
        if (part->shortest <= scale) return part;
    }
}

static void* other_thread(void* comm) {
    char byte = 0;
    while (!is_over) {
        MPI_Sendrecv_replace(&byte, 1, MPI_CHAR, 0, 0, 0, 0, *(MPI_Comm*)comm, MPI_STATUS_IGNORE);
        usleep(5000);
    }
    return NULL;
}

enum Shape { STEADY, DRIFTING, HEAVY_TAILED };
static const char* const shape_names[] = {"steady", "drifting", "heavy-tailed"};
struct Program {
    double scale;
    enum Shape shape;
    int has_thread, stops;
    const struct Part* parts[4];
    double weights[4];
};

static struct Program draw_program(void) {
    struct Program program = {.scale = between(5e-8, 1)};
    program.shape = (enum Shape)one_of(COUNT(shape_names));
    program.has_thread = one_of(4) == 0;
    program.stops = one_of(6) == 0;
    for (int at = 0; at < COUNT(program.parts); at++) {
        program.weights[at] = program.scale * between(0.3, 1);
        program.parts[at] = at == 1       ? &outside[0]
                            : at % 2 == 1 ? draw(outside, COUNT(outside), program.scale)
                                          : draw(inside, COUNT(inside), program.scale);
    }
    return program;
}

static int has(const struct Program* program, void (*run)(double)) {
    return program->parts[0]->run == run || program->parts[2]->run == run;
}

/* Rank 0 doubles the batch until it lasts a while, and ends the run. */
static void run(const struct Program* program, double start, double seconds) {
    double order[2] = {1, 0}; /* the rounds in a batch, and how far the run has got */
    for (int has_stopped = 0; order[0] > 0; MPI_Bcast(order, 2, MPI_DOUBLE, 0, WORLD)) {
        if (program->stops && order[1] > 0.3 && !has_stopped++) stop(seconds * between(0.05, 0.3));
        const double before = now();
        double tail[64];
        for (int at = 0; at < COUNT(tail); at++) tail[at] = fmin(0.3 / (drand48() + 1e-9), 100);
        for (long round = 0; round < (long)order[0]; round++) {
            for (int at = 0; at < COUNT(program->parts); at++) {
                double length = program->weights[at];
                if (program->shape == DRIFTING)
                    length *= at % 2 ? 2 - 1.8 * order[1] : 0.2 + order[1];
                if (program->shape == HEAVY_TAILED) length *= tail[(4 * round + at) % COUNT(tail)];
                length = length > 1 ? 1 : length;
                const struct Part* part = program->parts[at];
                part->run(length < part->shortest ? part->shortest : length);
            }
        }
        order[1] = (now() - start) / seconds;
        order[0] = order[1] >= 1 ? 0 : now() - before < 0.02 ? 2 * order[0] : order[0];
    }
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    srand48(strtol(argv[1], NULL, 10) * 2654435761L);
    const struct Program program = draw_program();
    memset(out, 1, sizeof out);
    memset(in, 1, sizeof in);
    char name[] = "lives.XXXXXX";
    if ((file = mkstemp(name)) < 0 || pipe(silent_pipe) != 0) return 1;
    int level = program.has_thread ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    const double start = now();
    MPI_Comm_rank(WORLD, &me);
    other = 1 - me;
    pthread_t thread = {0};
    MPI_Comm own = MPI_COMM_NULL;
    if (program.has_thread) {
        MPI_Comm_dup(MPI_COMM_SELF, &own);
        pthread_create(&thread, NULL, other_thread, &own);
    }
    void* base = NULL;
    if (has(&program, puts_and_flush)) {
        MPI_Win_allocate(MOST, 1, MPI_INFO_NULL, WORLD, (void*)&base, &win);
        MPI_Win_lock_all(0, win);
    }
    const double opening = now();
    const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    if (has(&program, mpi_io)) MPI_File_open(WORLD, "shared", mode, MPI_INFO_NULL, &shared_file);
    spent[IN_FILE_CALLS] += now() - opening;

    run(&program, start, strtod(argv[2], NULL));

    const double closing = now();
    if (has(&program, mpi_io)) MPI_File_close(&shared_file);
    spent[IN_FILE_CALLS] += now() - closing;
    if (has(&program, puts_and_flush)) MPI_Win_unlock_all(win), MPI_Win_free(&win);
    is_over = 1;
    if (program.has_thread) pthread_join(thread, NULL);
    double in_mpi = now() - start;
    MPI_Finalize();
    char line[400];
    int used = snprintf(line, sizeof line, "truth %d", me);
    for (int use = 0; use < USES; use++) {
        used += snprintf(line + used, sizeof line - used, " %s=%.6f", use_names[use], spent[use]);
        in_mpi -= spent[use];
    }
    printf("%s mpi=%.6f\n", line, in_mpi);
    if (me) return 0;
    printf("program %.1e %s %s %s %s%s%s\n", program.scale, shape_names[program.shape],
           program.parts[0]->name, program.parts[2]->name, program.parts[3]->name,
           program.has_thread ? " thread" : "", program.stops ? " stop" : "");
    return 0;
}
