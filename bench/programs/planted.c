/* planted SHAPE [cured]: a job with one known cause of slowness, or with that cause taken away.
 * Work is processor time. Rank 0 prints the job's length by its own clock. Build with -fopenmp. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define TIMES(count) for (int step = 0; step < (count); step++)
enum { LARGE = 1 << 22, WINDOW = 64 };

static char out[LARGE], in[LARGE];
static int me, ranks, next, previous, cured;
static MPI_Request requests[2 * WINDOW];

static double seconds_of(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Mostly outside the kernel, as an application's is. */
static void work(double milliseconds) {
    const double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + milliseconds / 1000;
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int spin = 0; spin < 30000; spin++) {
        }
    }
}

static void sum(int doubles) { MPI_Allreduce(out, in, doubles, MPI_DOUBLE, MPI_SUM, WORLD); }
static void send_to(int peer, int bytes) { MPI_Send(out, bytes, MPI_CHAR, peer, 0, WORLD); }
static void receive_from(int peer, int bytes) {
    MPI_Recv(in, bytes, MPI_CHAR, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void post(int count, int bytes, int tag) {
    for (int at = 0; at < count; at++) {
        MPI_Irecv(in + (size_t)at * bytes, bytes, MPI_CHAR, previous, tag, WORLD, &requests[at]);
        MPI_Isend(out, bytes, MPI_CHAR, next, 0, WORLD, &requests[count + at]);
    }
}

static void exchange(int count, int bytes) {
    post(count, bytes, 0);
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
}

/* `slow` has three times the work of the others, unless it has been shared out. */
static double share(int slow, double milliseconds) {
    return milliseconds * (cured ? (ranks + 2.0) / ranks : me == slow ? 3 : 1);
}

static MPI_Win new_window(void) {
    MPI_Win window = MPI_WIN_NULL;
    void* base = NULL;
    MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, WORLD, (void*)&base, &window);
    return window;
}

static void both_receive(void) { receive_from(previous, 8); }
static void wrong_tag(void) { post(2, 8, 7), MPI_Waitall(4, requests, MPI_STATUSES_IGNORE); }

static void crash(void) {
    TIMES(20) {
        work(25), sum(1);
        if (step == 10 && me == 1) (void)raise(SIGSEGV);
    }
}

static void endless(void) {
    for (;;) work(10), sum(1);
}

static void even(void) { TIMES(100) work(20.0 / ranks), sum(1); }
static void even_halo(void) { TIMES(100) work(20.0 / ranks), exchange(1, 50000); }

static void threads(void) {
    TIMES(200) {
#pragma omp parallel for
        for (int part = 0; part < 16; part++) work(0.3);
        sum(1);
    }
}

static void endless_threads(void) {
    for (;;) threads();
}

static void halo(void) {
    TIMES(4000) {
        MPI_Sendrecv(out, 300000, MPI_CHAR, next, 0, in, 300000, MPI_CHAR, previous, 0, WORLD,
                     MPI_STATUS_IGNORE);
        work(0.05);
    }
}

static void large_halo(void) { TIMES(1500) exchange(1, LARGE); }
static void short_halo(void) { TIMES(20000) exchange(2, 2000), work(0.02); }

static void uneven(void) { TIMES(40) work(share(0, 10)), sum(1); }

static void uneven_tests(void) {
    TIMES(200) {
        work(share(1, 2)), post(1, 1000, 0);
        for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    }
}

static void uneven_fences(void) {
    MPI_Win window = new_window();
    MPI_Win_fence(0, window);
    TIMES(400) {
        work(share(1, 1));
        MPI_Put(out, 1000, MPI_CHAR, next, 0, 1000, MPI_CHAR, window);
        MPI_Win_fence(0, window);
    }
    MPI_Win_free(&window);
}

static void in_turn(void) {
    TIMES(50) {
        if (cured) work(12);
        if (me > 0) receive_from(me - 1, 8);
        if (!cured) work(12);
        if (me < ranks - 1) send_to(me + 1, 8);
        MPI_Barrier(WORLD);
    }
}

static void late_in_turn(void) { TIMES(100) work(share(step % ranks, 4)), sum(1); }

static void tiny_sums(void) {
    TIMES(500) {
        for (int call = 0; call < (cured ? 1 : 4000); call++) sum(cured ? 4000 : 1);
        work(0.5);
    }
}

static void tiny_sends(void) {
    TIMES(500) {
        for (int call = 0; call < (cured ? 1 : 100); call++) {
            exchange(cured ? 1 : WINDOW, cured ? 100 * WINDOW * 8 : 8);
        }
        work(0.5);
    }
}

static void tiny_round_trips(void) {
    TIMES(500) {
        for (int call = 0; call < (cured ? 1 : 2000); call++) {
            const int bytes = cured ? 2000 * 16 : 16;
            if (me == 0) send_to(1, bytes), receive_from(1, bytes);
            if (me == 1) receive_from(0, bytes), send_to(0, bytes);
        }
        work(0.5);
    }
}

static void small_exchanges(void) {
    TIMES(500) {
        for (int call = 0; call < (cured ? 1 : 1500); call++) exchange(1, cured ? 1500 * 512 : 512);
        work(0.5);
    }
}

static void tiny_alltoallv(void) {
    const int sizes[] = {cured ? 3000 * 8 : 8, cured ? 3000 * 8 : 8};
    const int places[] = {0, sizes[0]};
    TIMES(500) {
        for (int call = 0; call < (cured ? 1 : 3000); call++) {
            MPI_Alltoallv(out, sizes, places, MPI_CHAR, in, sizes, places, MPI_CHAR, WORLD);
        }
        work(0.5);
    }
}

static void broadcasts(void) { TIMES(100) MPI_Bcast(out, LARGE, MPI_CHAR, 0, WORLD); }

static void few_broadcasts(void) { TIMES(5) MPI_Bcast(out, LARGE, MPI_CHAR, 0, WORLD); }
static void many_broadcasts(void) { TIMES(10) broadcasts(); }
static void few_sums(void) { TIMES(4) sum(LARGE / sizeof(double)); }

static void one_serves_all(void) {
    TIMES(100) {
        if (me != 2) receive_from(2, LARGE);
        for (int peer = 0; me == 2 && peer < ranks; peer++) {
            if (peer != me) send_to(peer, LARGE);
        }
    }
}

static void small_writes(void) {
    TIMES(10) {
        work(40);
        if (me == 0) {
            const int file = open("planted.dat", O_WRONLY | O_CREAT, 0644);
            for (int call = 0; call < (cured ? 1 : 200000); call++) {
                if (write(file, out, cured ? 200000 * 8 : 8) < 0) abort();
            }
            close(file), unlink("planted.dat");
        }
        MPI_Barrier(WORLD);
    }
}

static void small_mpi_writes(void) {
    MPI_File file = MPI_FILE_NULL;
    const int mode = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(WORLD, "planted.dat", mode, MPI_INFO_NULL, &file);
    TIMES(10) {
        work(40);
        for (int call = 0; me == 1 && call < (cured ? 1 : 50000); call++) {
            MPI_File_write_at(file, call * 8L, out, cured ? 50000 * 8 : 8, MPI_CHAR,
                              MPI_STATUS_IGNORE);
        }
        sum(1);
    }
    MPI_File_close(&file);
}

static void leak(void) {
    static char* volatile block;
    TIMES(40) {
        if (me == 1 && (!cured || step == 0)) block = malloc(20 << 20);
        if (block) memset(block, 1, 20 << 20);
        work(40), sum(1);
    }
}

static void overlap(void) {
    TIMES(100) {
        post(1, 200000, 0);
        for (int part = 0, done = 0; part < 100; part++) {
            work(0.1), MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void packing(void) {
    MPI_Datatype column = MPI_DATATYPE_NULL;
    MPI_Type_vector(200000, 1, cured ? 1 : 4, MPI_FLOAT, &column);
    MPI_Type_commit(&column);
    TIMES(200) {
        work(2);
        MPI_Sendrecv(out, 1, column, next, 0, in, 1, column, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void sawtooth(void) {
    static char* volatile blocks[10];
    TIMES(30) {
        blocks[step % 10] = memset(malloc(10 << 20), 1, 10 << 20);
        for (int at = 0; step % 10 == 9 && at < 10; at++) free(blocks[at]);
        work(120), sum(1);
    }
}

/* Fills its arrays once, and writes one checkpoint. */
static void well_kept(void) {
    static char* volatile block;
    block = malloc(100 << 20);
    memset(block, 1, 100 << 20);
    TIMES(150) work(10), exchange(2, 20000), sum(1);
    FILE* file = me == 0 ? fopen("planted.dat", "w") : NULL;
    if (file && (!fwrite(block, 10 << 20, 1, file) || fclose(file))) abort();
    if (file) unlink("planted.dat");
}

static int slow_callback(MPI_Comm comm, int key, void* value, void* extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    work(me == 1 && !cured ? 1500 : 0);
    return MPI_SUCCESS;
}

static void slow_end(void) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, slow_callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    TIMES(50) work(10), sum(1);
}

static void late_start(void) { TIMES(50) work(10), sum(1); }

__attribute__((noinline)) static void make_mesh(void) {
    work(cured ? 1200.0 / ranks : me == 1 ? 1200 : 0);
    __asm__ volatile(""); /* keeps this frame on the stack */
}

static void serial_mesh(void) {
    TIMES(20) work(15), sum(1);
    make_mesh(), MPI_Bcast(out, 8, MPI_CHAR, 1, WORLD);
    TIMES(20) work(15), sum(1);
}

static void uneven_later(void) { TIMES(100) work(step < 60 ? 8 : share(1, 10)), sum(1); }

static void sleeper(void) {
    TIMES(50) {
        work(15);
        if (me == 1 && !cured) usleep(15000);
        sum(1);
    }
}

static void sleep_together(void) { TIMES(50) work(15), sum(1), usleep(10000); }

static void long_queue(void) {
    TIMES(100) {
        work(4);
        for (int at = 0; at < 100 && !cured; at++) MPI_Send(out, 1, MPI_CHAR, next, 99, WORLD);
        for (int at = 0; at < 200; at++) exchange(1, 4);
    }
}

static void splits(void) {
    TIMES(500) {
        for (int call = 0; call < 100 && !cured; call++) {
            MPI_Comm part = MPI_COMM_NULL;
            MPI_Comm_split(WORLD, 0, me, &part), MPI_Comm_free(&part);
        }
        work(1.5);
    }
}

static void fresh_pages(void) {
    enum { SIZE = 40 << 20, PAGE = 4096 };
    static char* volatile block;
    TIMES(60) {
        if (!cured || step == 0) block = malloc(SIZE);
        for (int at = 0; at < SIZE; at += PAGE) block[at] = 1;
        if (!cured) free(block);
        work(10), sum(1);
    }
}

static void system_calls(void) {
    TIMES(100) {
        for (int call = 0; call < 60000 && !cured; call++) getppid();
        work(6), sum(1);
    }
}

static void critical(void) {
    TIMES(100) {
#pragma omp parallel num_threads(2)
        {
            if (cured) work(8);
#pragma omp critical
            work(cured ? 0 : 8);
        }
    }
}

static void formatted(void) {
    FILE* file = me == 0 ? fopen("planted.dat", "w") : NULL;
    TIMES(50) {
        work(15);
        for (int line = 0; file && !cured && line < 30000; line++) {
            (void)fprintf(file, "%d %g %g\n", line, line / 7.0, step / 3.0);
        }
        sum(1);
    }
    if (file) (void)fclose(file), unlink("planted.dat");
}

static void smooth(void) {
    static double field[2000];
    TIMES(100) {
        for (int sweep = 0; sweep < 2000; sweep++) {
            for (int at = 1; at < 1999; at++) field[at] = (field[at + 1] + at) / 2;
        }
        MPI_Allreduce(field + 1, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    }
}

static void fills_slowly(void) {
    enum { SLICE = 4 << 20 };
    static char* volatile history;
    history = malloc(100L * SLICE);
    TIMES(100) memset(history + (size_t)step * SLICE, 1, SLICE), work(20), sum(1);
}

static void reads_a_map(void) {
    enum { SLICE = 2 << 20, PAGE = 4096 };
    const int file = open(me ? "planted.1" : "planted.0", O_RDWR | O_CREAT, 0644);
    if (ftruncate(file, 100L * SLICE) != 0) abort();
    const volatile char* data = mmap(NULL, 100L * SLICE, PROT_READ, MAP_SHARED, file, 0);
    TIMES(100) {
        for (int at = 0; at < SLICE; at += PAGE) (void)data[((size_t)step * SLICE) + at];
        work(20), sum(1);
    }
    unlink(me ? "planted.1" : "planted.0");
}

static const struct {
    const char* name;
    void (*run)(void);
} shapes[] = {
#define SHAPE(name) \
    { #name, name }
    SHAPE(both_receive),
    SHAPE(wrong_tag),
    SHAPE(crash),
    SHAPE(endless),
    SHAPE(even),
    SHAPE(even_halo),
    SHAPE(threads),
    SHAPE(endless_threads),
    SHAPE(halo),
    SHAPE(large_halo),
    SHAPE(short_halo),
    SHAPE(uneven),
    SHAPE(uneven_tests),
    SHAPE(uneven_fences),
    SHAPE(in_turn),
    SHAPE(late_in_turn),
    SHAPE(tiny_sums),
    SHAPE(tiny_sends),
    SHAPE(tiny_round_trips),
    SHAPE(broadcasts),
    SHAPE(few_broadcasts),
    SHAPE(many_broadcasts),
    SHAPE(few_sums),
    SHAPE(one_serves_all),
    SHAPE(small_writes),
    SHAPE(small_mpi_writes),
    SHAPE(leak),
    SHAPE(overlap),
    SHAPE(well_kept),
    SHAPE(packing),
    SHAPE(sawtooth),
    SHAPE(small_exchanges),
    SHAPE(tiny_alltoallv),
    SHAPE(slow_end),
    SHAPE(late_start),
    SHAPE(serial_mesh),
    SHAPE(uneven_later),
    SHAPE(sleeper),
    SHAPE(sleep_together),
    SHAPE(long_queue),
    SHAPE(splits),
    SHAPE(fresh_pages),
    SHAPE(system_calls),
    SHAPE(critical),
    SHAPE(formatted),
    SHAPE(smooth),
    SHAPE(fills_slowly),
    SHAPE(reads_a_map),
};

int main(int argc, char** argv) {
    void (*run)(void) = NULL;
    for (size_t at = 0; argc > 1 && at < sizeof shapes / sizeof *shapes; at++) {
        if (strcmp(argv[1], shapes[at].name) == 0) run = shapes[at].run;
    }
    if (run == NULL) return 2;
    cured = argc > 2;
    memset(out, 0, sizeof out);
    memset(in, 0, sizeof in);
    const double start = seconds_of(CLOCK_MONOTONIC);
    const char* rank = getenv("OMPI_COMM_WORLD_RANK");
    if (run == late_start && !cured && rank && strcmp(rank, "1") == 0) sleep(2);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &ranks);
    next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    run();
    MPI_Barrier(WORLD);
    MPI_Finalize();
    if (me == 0) printf("seconds %f\n", seconds_of(CLOCK_MONOTONIC) - start);
    return 0;
}
