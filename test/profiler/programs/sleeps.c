/* Calls of known length. Rank 1 waits for rank 0; both sleep inside callbacks. */
#include "stopwatch.h"

static long long slept;
static long long nested_at_most;
static MPI_Op sleepy;

static void sleepy_op(void* milliseconds, void* unused, int* count, MPI_Datatype* type) {
    (void)unused, (void)count, (void)type;
    slept = sleep_ms(*(int*)milliseconds);
}

/* Returns the time around the call; `slept` is the time inside it. */
static long long reduce_for(int milliseconds) {
    int result = 0;
    const long long began = nanoseconds();
    MPI_Reduce_local(&milliseconds, &result, 1, MPI_INT, sleepy);
    return nanoseconds() - began;
}

static int on_delete(MPI_Comm comm, int key, void* value, void* own_sleep) {
    (void)comm, (void)key, (void)value;
    *(long long*)own_sleep = sleep_ms(40);
    nested_at_most = reduce_for(100);
    return MPI_SUCCESS;
}

int main(void) {
    sleep_ms(200);
    const long long before_init = nanoseconds();
    MPI_Init(NULL, NULL);
    const long long began = nanoseconds();
    MPI_Op_create(sleepy_op, 1, &sleepy);

    long long around = reduce_for(20);
    show_bounds("shortest", slept, around);
    long long least = slept;
    long long most = around;
    around = reduce_for(300);
    show_bounds("longest", slept, around);
    least += slept;
    most += around;

    /* Twice, because a routine's first call takes another path through the shim. */
    long long outer_least = 0;
    long long outer_most = 0;
    for (int round = 0; round < 2; round++) {
        int key = 0;
        long long own_sleep = 0;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, &own_sleep);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        const long long start = nanoseconds();
        MPI_Comm_delete_attr(MPI_COMM_SELF, key);
        outer_most += nanoseconds() - start - slept;
        outer_least += own_sleep;
        least += slept;
        most += nested_at_most;
    }
    show_bounds("MPI_Reduce_local", least, most);
    show_bounds("MPI_Comm_delete_attr", outer_least, outer_most);

    MPI_Barrier(WORLD);
    int data = 0;
    if (world_rank() == 0) {
        show("computed", sleep_ms(600));
        MPI_Send(&data, 1, MPI_INT, 1, 0, WORLD);
    } else {
        const long long start = nanoseconds();
        MPI_Recv(&data, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        show("MPI_Recv", nanoseconds() - start);
    }
    show("init", began - before_init);
    show("elapsed", nanoseconds() - began);
    MPI_Finalize();
    sleep_ms(200);
    return 0;
}
