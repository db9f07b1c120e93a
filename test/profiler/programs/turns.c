/* Takes the turns in the file `plan`, a line each: ACTION SLOT NUMBER and a place for each rank.
 *
 *   make   splits the world into the slot: the ranks with a place from 0 up, in that order
 *   use    each kind of traffic on the slot's communicator, with NUMBER bytes
 *   free   frees it
 *   phase  ends the open phase, and begins the one of that number
 *   level  MPI_Pcontrol(NUMBER)
 */
#include <peerscope.h>
#include <string.h>

#include "testing.h"

enum { SLOTS = 64, ROOM = 256, PERSISTENT_BYTES = 3 };

struct Slot {
    MPI_Comm comm;
    MPI_Win window;
    MPI_Request requests[2];
    int next, previous;
    char received[PERSISTENT_BYTES];
};

static struct Slot slots[SLOTS];
static char out[ROOM], in[ROOM];

static void make(struct Slot* slot, int number, int place) {
    MPI_Comm_split(WORLD, place < 0 ? MPI_UNDEFINED : 0, place, &slot->comm);
    if (place < 0) return;
    char name[32];
    int size = 0;
    char* base = NULL;
    snprintf(name, sizeof name, "turn %d", number);
    MPI_Comm_set_name(slot->comm, name);
    MPI_Comm_size(slot->comm, &size);
    slot->next = (place + 1) % size;
    slot->previous = (place + size - 1) % size;
    MPI_Win_allocate_shared(2 * ROOM, 1, MPI_INFO_NULL, slot->comm, &base, &slot->window);
    MPI_Send_init(out, PERSISTENT_BYTES, MPI_BYTE, slot->next, 1, slot->comm, &slot->requests[0]);
    MPI_Recv_init(slot->received, PERSISTENT_BYTES, MPI_BYTE, slot->previous, 1, slot->comm,
                  &slot->requests[1]);
}

static void use(struct Slot* slot, int bytes) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, slot->next, 0, in, bytes, MPI_BYTE, slot->previous, 0,
                 slot->comm, MPI_STATUS_IGNORE);
    MPI_Startall(2, slot->requests);
    MPI_Waitall(2, slot->requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, slot->comm);
    /* Open MPI does not pass on a broadcast to nobody. */
    int size = 0;
    MPI_Comm_size(slot->comm, &size);
    if (size > 1) MPI_Bcast(in, bytes, MPI_BYTE, 0, slot->comm);
    if (bytes % 3 == 0) MPI_Scan(out, in, bytes, MPI_BYTE, MPI_BOR, slot->comm);
    MPI_Win_fence(0, slot->window);
    MPI_Put(out, bytes, MPI_BYTE, slot->next, 0, bytes, MPI_BYTE, slot->window);
    MPI_Get(in, bytes, MPI_BYTE, 0, ROOM, bytes, MPI_BYTE, slot->window);
    MPI_Win_fence(0, slot->window);
}

static void free_slot(struct Slot* slot) {
    MPI_Request_free(&slot->requests[0]);
    MPI_Request_free(&slot->requests[1]);
    MPI_Win_free(&slot->window);
    MPI_Comm_free(&slot->comm);
}

static int next_number(void) { return (int)strtol(strtok(NULL, " "), NULL, 10); }

int main(void) {
    MPI_Init(NULL, NULL);
    FILE* plan = fopen("plan", "r");
    CHECK(plan != NULL);
    peerscope_phase_begin("0");
    for (char line[128]; fgets(line, sizeof line, plan) != NULL;) {
        const char* action = strtok(line, " ");
        struct Slot* slot = &slots[next_number()];
        const int number = next_number();
        int place = 0;
        for (int rank = 0; rank <= world_rank(); rank++) place = next_number();
        if (strcmp(action, "make") == 0) make(slot, number, place);
        if (strcmp(action, "use") == 0 && place >= 0) use(slot, number);
        if (strcmp(action, "free") == 0 && place >= 0) free_slot(slot);
        if (strcmp(action, "level") == 0) MPI_Pcontrol(number);
        if (strcmp(action, "phase") == 0) {
            char name[16];
            snprintf(name, sizeof name, "%d", number);
            peerscope_phase_end();
            peerscope_phase_begin(name);
        }
    }
    peerscope_phase_end();
    fclose(plan);
    MPI_Finalize();
    return 0;
}
