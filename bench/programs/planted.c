/* planted SHAPE [cured]: a job with one known cause of slowness, or with that cause taken away.
 * Work is processor time. Rank 0 prints the job's length by its own clock. Build with -fopenmp. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define TIMES(count) for (int step = 0; step < (count); step++)
enum { LARGE = 1 << 22, WINDOW = 64 };

static char out[LARGE], in[LARGE];
static int me, ranks, next, previous, cured;
static MPI_Request requests[2 * WINDOW];

static double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Mostly outside the kernel, as an application's is. */
static void work(double milliseconds) {
    const double end = processor_seconds() + milliseconds / 1000;
    while (processor_seconds() < end) {
        for (volatile int spin = 0; spin < 2000; spin++) {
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

static void halo(void) {
    TIMES(4000) {
        MPI_Sendrecv(out, 300000, MPI_CHAR, next, 0, in, 300000, MPI_CHAR, previous, 0, WORLD,
                     MPI_STATUS_IGNORE);
        work(0.05);
    }
}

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
        if (me == 1) memset(block, 1, 20 << 20);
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

/* Half its time is in MPI, but nobody waits. */
static void packing(void) {
    MPI_Datatype column = MPI_DATATYPE_NULL;
    MPI_Type_vector(200000, 1, 4, MPI_FLOAT, &column);
    MPI_Type_commit(&column);
    TIMES(200) {
        work(2);
        MPI_Sendrecv(out, 1, column, next, 0, in, 1, column, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void sawtooth(void) {
    static char* volatile blocks[10];
    TIMES(60) {
        blocks[step % 10] = memset(malloc(10 << 20), 1, 10 << 20);
        for (int at = 0; step % 10 == 9 && at < 10; at++) free(blocks[at]);
        work(30), sum(1);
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
    SHAPE(halo),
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
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &ranks);
    next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    run();
    MPI_Barrier(WORLD);
    if (me == 0) printf("seconds %f\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
