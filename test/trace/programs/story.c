/* A short job with one of everything. Message number n has n bytes, so an arrow can be checked. */
#include <peerscope.h>
#include <pthread.h>
#include <unistd.h>

#include "testing.h"

enum { POLLS = 5000, NAP = 100000 };

static int rank, ranks;
static char data[4][64];

static void send(int bytes, int tag, MPI_Comm comm) {
    MPI_Send(data[0], bytes, MPI_BYTE, 1, tag, comm);
}

static void receive(int tag, MPI_Comm comm) {
    MPI_Recv(data[3], 64, MPI_BYTE, 0, tag, comm, MPI_STATUS_IGNORE);
}

static MPI_Request post(int slot, int source, int tag) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(data[slot], 64, MPI_BYTE, source, tag, WORLD, &request);
    return request;
}

static void finish(MPI_Request request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

static void receive_out_of_order(MPI_Comm one, MPI_Comm other) {
    receive(0, other);
    receive(0, one);

    MPI_Request first = post(0, 0, 1);
    finish(post(1, 0, 1));
    finish(first);

    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(MPI_ANY_SOURCE, 2, WORLD, &message, MPI_STATUS_IGNORE);
    receive(2, WORLD);
    MPI_Imrecv(data[0], 64, MPI_BYTE, &message, &first);
    finish(first);

    MPI_Request both[2];
    both[1] = post(0, MPI_ANY_SOURCE, 3);
    both[0] = post(1, 0, MPI_ANY_TAG);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
}

static void matching(void) {
    MPI_Comm one = named_copy(WORLD, "twin");
    MPI_Comm other = named_copy(WORLD, "twin");
    MPI_Request cancelled = post(2, 0, 1);
    MPI_Cancel(&cancelled);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        send(1, 0, one);
        send(2, 0, other);
        for (int bytes = 3; bytes <= 8; bytes++) send(bytes, (bytes - 1) / 2, WORLD);
    }
    if (rank == 1) receive_out_of_order(one, other);
    finish(cancelled);
}

static void* in_a_thread(void* unused) {
    if (rank == 0) send(9, 9, WORLD);
    if (rank == 1) receive(9, WORLD);
    return unused;
}

/* The ranks work one after another, from the last to the first. */
static void relay(void) {
    MPI_Barrier(WORLD);
    if (rank + 1 < ranks) MPI_Recv(data, 10, MPI_BYTE, rank + 1, 10, WORLD, MPI_STATUS_IGNORE);
    peerscope_comment("my turn </script> \"é\"\n");
    usleep(NAP);
    if (rank > 0) MPI_Send(data, 10, MPI_BYTE, rank - 1, 10, WORLD);
    MPI_Bcast(data, 48, MPI_BYTE, 0, WORLD);
    if (rank == 1) usleep(2 * NAP);
    MPI_Barrier(WORLD);
}

static int at_finalize(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(WORLD);
}

int main(void) {
    int level = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);

    peerscope_phase_begin("matching");
    matching();
    peerscope_phase_end();

    for (int poll = 0, found = 0; poll < POLLS; poll++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Wtime();
    }
    peerscope_checkpoint_begin();
    pthread_t thread;
    pthread_create(&thread, NULL, in_a_thread, NULL);
    pthread_join(thread, NULL);
    peerscope_checkpoint_end();

    peerscope_phase_begin("relay <b>");
    relay();
    peerscope_phase_end();

    /* Rank 0 joins this barrier only from inside MPI_Finalize. */
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (rank != 0) PMPI_Barrier(WORLD);
    MPI_Finalize();
    return 0;
}
