/* A generalised request's callback leaves MPI_Waitall by longjmp, and the array of requests is made
 * unreadable. Then rank 0 waits long for rank 1, in each way that there is. */
#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "testing.h"

enum { RECV, WAITALL, SENDRECV, TEST, GET_STATUS, BARRIER, WAYS };

static jmp_buf outside;

static int jump(void* state, MPI_Status* status) {
    (void)state, (void)status;
    longjmp(outside, 1);
}

static void leave_a_wait(void) {
    static MPI_Request* requests;
    requests = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Grequest_start(jump, NULL, NULL, NULL, requests);
    MPI_Grequest_complete(*requests);
    if (!setjmp(outside)) MPI_Waitall(1, requests, MPI_STATUSES_IGNORE);
    mprotect(requests, 1, PROT_NONE);
}

static int receive(int way) {
    int value = 0;
    int done = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (way == BARRIER) MPI_Barrier(WORLD);
    if (way == RECV || way == BARRIER) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (way == SENDRECV) {
        MPI_Sendrecv(&done, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, 1, 0, WORLD,
                     MPI_STATUS_IGNORE);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    }
    while (way == TEST && !done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    while (way == GET_STATUS && !done) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    return value;
}

int main(void) {
    MPI_Init(NULL, NULL);
    if (world_rank() == 0) leave_a_wait();
    for (int way = 0; way < WAYS; way++) {
        if (world_rank() == 0) {
            CHECK(receive(way) == way);
            continue;
        }
        usleep(50000);
        if (way == BARRIER) MPI_Barrier(WORLD);
        MPI_Send(&way, 1, MPI_INT, 0, 0, WORLD);
    }
    MPI_Finalize();
}
