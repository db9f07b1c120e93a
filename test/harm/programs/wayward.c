/* wayward SEED ENDING: awkward but legal steps, drawn from the seed, and then that ending. Each
 * rank shows a digest of what it has received. With -DOWN_WRAPPERS it has PMPI wrappers of its own.
 * With an odd seed, ranks also call PMPI directly, each at other moments. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "testing.h"

enum { STEPS = 60, MOST_RANKS = 16, STATUS = 7, STACK = 1 << 20 };

static int rank, ranks, next, previous, goes_round;
static unsigned shared_state, own_state;
static unsigned long long digest;
static jmp_buf back;

#ifdef OWN_WRAPPERS
int MPI_Allreduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
    return PMPI_Allreduce(out, in, count, type, op, comm);
}
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) { return PMPI_Comm_dup(comm, copy); }
int MPI_Wait(MPI_Request* request, MPI_Status* status) { return PMPI_Wait(request, status); }
#endif

/* All ranks draw the same. */
static int shared(int limit) { return rand_r(&shared_state) % limit; }
static int own(int limit) { return rand_r(&own_state) % limit; }
static void take(long long value) { digest = digest * 1000003 + value; }

#define EITHER(name) (goes_round && own(8) == 0 ? PMPI_##name : MPI_##name)

static void exchange_on(MPI_Comm comm) {
    int got = 0;
    const int value = own(1000);
    EITHER(Sendrecv)
    (&value, 1, MPI_INT, next, 0, &got, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
    take(got);
}

static void exchange(void) { exchange_on(WORLD); }

static void reduce(void) {
    int value = own(1000);
    EITHER(Allreduce)(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    take(value);
    EITHER(Scan)(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD);
    EITHER(Bcast)(&value, 1, MPI_INT, shared(ranks), WORLD);
    take(value);
}

static void gather_with_empty_blocks(void) {
    int counts[MOST_RANKS];
    int places[MOST_RANKS];
    int all[MOST_RANKS] = {0};
    const int value = own(1000);
    for (int each = 0; each < ranks; each++) counts[each] = shared(2), places[each] = each;
    EITHER(Allgatherv)(&value, counts[rank], MPI_INT, all, counts, places, MPI_INT, WORLD);
    for (int each = 0; each < ranks; each++) take(all[each]);
}

static void complete_in_some_way(void) {
    static int out[5000];
    static int in[5000];
    MPI_Request requests[2];
    const int count = shared(2) ? 1 : 5000;
    out[0] = own(1000);
    EITHER(Irecv)(in, count, MPI_INT, own(2) ? previous : MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
    EITHER(Issend)(out, count, MPI_INT, next, 1, WORLD, &requests[1]);
    if (own(2)) EITHER(Wait)(&requests[own(2)], MPI_STATUS_IGNORE);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    take(in[0]);
}

static void cancel(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int value = 0;
    EITHER(Irecv)(&value, 1, MPI_INT, previous, 2, WORLD, &request);
    EITHER(Cancel)(&request);
    EITHER(Wait)(&request, &status);
    MPI_Test_cancelled(&status, &value);
    take(value);
}

/* The others' next call is then long enough to be looked into. */
static void be_late(void) {
    if (shared(ranks) == rank) usleep(15000);
    shared(2) ? exchange() : complete_in_some_way();
}

static void start_and_free(void) {
    static int out[5000];
    static int in[5000];
    MPI_Request requests[2];
    const int count = shared(2) ? 1 : 5000;
    MPI_Recv_init(in, count, MPI_INT, previous, 3, WORLD, &requests[0]);
    MPI_Send_init(out, count, MPI_INT, next, 3, WORLD, &requests[1]);
    for (int turn = 0, index = 0; turn < 2; turn++) {
        out[0] = own(1000);
        MPI_Startall(2, requests);
        while (index != MPI_UNDEFINED) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        index = 0;
        take(in[0]);
    }
    MPI_Start(&requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static int reduce_on_query(void* jumps, MPI_Status* status) {
    (void)status;
    reduce();
    if (jumps != NULL) longjmp(back, 1);
    return MPI_SUCCESS;
}

static void wait_for_a_generalised_request(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Grequest_start(reduce_on_query, NULL, NULL, own(4) == 0 ? &back : NULL, &request);
    MPI_Grequest_complete(request);
    if (setjmp(back) == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

static void jump_back(MPI_Comm* comm, int* code, ...) {
    (void)comm;
    take(*code != MPI_SUCCESS);
    longjmp(back, 1);
}

static void fail_on_one_rank(void) {
    static int value;
    if (shared(ranks) != rank || setjmp(back) != 0) return;
    if (own(2)) MPI_Send(&value, 1, MPI_INT, ranks, 0, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_OP_NULL, WORLD);
}

static int reduce_on_delete(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    reduce();
    return MPI_SUCCESS;
}

static void use_a_copy(void) {
    MPI_Comm copy = MPI_COMM_NULL;
    int key = 0;
    shared(2) ? EITHER(Comm_dup)(WORLD, &copy) : EITHER(Comm_split)(WORLD, 0, rank, &copy);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_on_delete, &key, NULL);
    if (shared(2)) MPI_Comm_set_attr(copy, key, NULL);
    exchange_on(copy);
    EITHER(Barrier)(copy);
    EITHER(Comm_free)(&copy);
    MPI_Comm_free_keyval(&key);
}

static void use_a_window(void) {
    MPI_Win window = MPI_WIN_NULL;
    int* cell = NULL;
    const int value = own(1000);
    const char* on_this_node = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    /* Open MPI may have no one-sided component for TCP. */
    if (on_this_node == NULL || atoi(on_this_node) != ranks) return;
    EITHER(Win_allocate)(sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell, &window);
    EITHER(Win_fence)(MPI_MODE_NOPRECEDE, window);
    EITHER(Put)(&value, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    EITHER(Win_fence)(0, window);
    take(*cell);
    EITHER(Win_free)(&window);
}

static void toggle(void) { MPI_Pcontrol(own(3) != 0); }

static void* run_step(void* step) {
    (*(void (**)(void))step)();
    return NULL;
}

static void in_a_thread(void (*step)(void)) {
    pthread_t thread = 0;
    pthread_create(&thread, NULL, run_step, &step);
    pthread_join(thread, NULL);
}

static void reduce_in_a_thread(void) { in_a_thread(reduce); }

static void copy_on_another_stack(void) {
    static char stack[STACK];
    ucontext_t here;
    ucontext_t there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, use_a_copy, 0);
    swapcontext(&here, &there);
}

static void fork_a_child(void) {
    int status = 0;
    if (own(4) != 0) return;
    const pid_t child = fork();
    if (child == 0) exit(STATUS);
    waitpid(child, &status, 0);
    take(status);
}

static void finalize(void) { MPI_Finalize(); }
static void leave(void) { exit(STATUS); }
static void abort_job(void) { MPI_Abort(WORLD, STATUS); }

static void (*on_alarm)(void);
static void handle_alarm(int signal) { (void)signal, on_alarm(); }

static int finalizes_last;
__attribute__((destructor)) static void last_of_all(void) {
    if (finalizes_last) MPI_Finalize();
}

/* Only this thread takes the signal: the others that Open MPI starts inherit a mask. */
static void end_in_a_handler(void (*ending)(void), int in_malloc) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    on_alarm = ending;
    signal(SIGALRM, handle_alarm);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    ualarm(20000 + own(1000), 0);
    for (int level = 0;; level = !level) {
        void* volatile block = in_malloc ? malloc(5000) : NULL;
        free(block);
        if (!in_malloc) MPI_Pcontrol(level);
    }
}

static void end(const char* ending) {
    if (!strcmp(ending, "finalize")) return finalize();
    if (!strcmp(ending, "finalize-at-exit")) return (void)atexit(finalize);
    if (!strcmp(ending, "finalize-in-destructor")) return (void)(finalizes_last = 1);
    if (shared(ranks) != rank) {
        for (;;) pause();
    }
    if (!strcmp(ending, "exit")) leave();
    if (!strcmp(ending, "abort")) abort_job();
    if (!strcmp(ending, "exit-in-thread")) in_a_thread(leave);
    if (!strcmp(ending, "exit-in-malloc")) end_in_a_handler(leave, 1);
    if (!strcmp(ending, "exit-in-pcontrol")) end_in_a_handler(leave, 0);
    if (!strcmp(ending, "abort-in-pcontrol")) end_in_a_handler(abort_job, 0);
    CHECK(!"a known ending");
}

int main(int argc, char** argv) {
    void (*const steps[])(void) = {exchange,
                                   reduce,
                                   gather_with_empty_blocks,
                                   complete_in_some_way,
                                   cancel,
                                   be_late,
                                   start_and_free,
                                   wait_for_a_generalised_request,
                                   fail_on_one_rank,
                                   use_a_copy,
                                   use_a_window,
                                   toggle,
                                   reduce_in_a_thread,
                                   copy_on_another_stack,
                                   fork_a_child};
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    sigset_t alarm;
    int provided = 0;
    CHECK(argc == 3);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    shared_state = (unsigned)atoi(argv[1]);
    goes_round = (int)(shared_state % 2);
    MPI_Init_thread(&argc, &argv, shared(2) ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE,
                    &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(ranks <= MOST_RANKS);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    own_state = shared_state + rank;
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    MPI_Comm_create_errhandler(jump_back, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (int step = 0; step < STEPS; step++) steps[shared(COUNT_OF(steps))]();
    show("digest", (long long)(digest / 2));
    show("provided", provided);
    MPI_Barrier(WORLD);
    end(argv[2]);
}
