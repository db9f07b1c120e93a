/* The life of pvar handles, on 3 ranks. The tests look at rank 0. */
#include "pvars.h"

static const char sizes[] = "pml_monitoring_messages_size";

static void show_step(const char* kind, const char* step, Pvar pvar) {
    char key[64];
    snprintf(key, sizeof key, "%s %s", kind, step);
    show_pvar(key, pvar);
}

static void send_bytes(MPI_Comm pair, int bytes) { transfer(pair, 0, 1, bytes); }

static void broadcast_bytes(MPI_Comm pair, int bytes) {
    static char data[10000];
    MPI_Bcast(data, bytes, MPI_BYTE, 0, pair);
}

static void start_and_stop(MPI_Comm two, const char* kind, const char* name,
                           void (*move)(MPI_Comm, int)) {
    MPI_Comm pair = named_copy(two, kind);
    const Pvar witness = started(name, pair);
    const Pvar pvar = bound(name, pair);
    const Pvar short_lived = started(name, pair);
    move(pair, 1);
    show_step(kind, "not started", pvar);
    start(pvar);
    move(pair, 10);
    release(short_lived);
    show_step(kind, "running", pvar);
    stop(pvar);
    move(pair, 100);
    show_step(kind, "stopped", pvar);
    start(pvar);
    const Pvar latecomer = started(name, pair);
    move(pair, 1000);
    show_step(kind, "running again", pvar);
    stop(pvar);
    move(pair, 10000);
    show_step(kind, "stopped again", pvar);
    release(pvar);
    show_step(kind, "witness", witness);
    show_step(kind, "latecomer", latecomer);
}

static void reset(MPI_Comm pair) {
    const Pvar sum = started("coll_monitoring_o2a_size", pair);
    const Pvar beside = started("coll_monitoring_o2a_size", pair);
    const Pvar size = started("coll_monitoring_messages_size", pair);
    broadcast_bytes(pair, 1);
    CHECK(MPI_T_pvar_reset(session, sum.handle) == MPI_SUCCESS);
    broadcast_bytes(pair, 2);
    show_pvar("after reset", sum);
    show_pvar("beside reset", beside);

    unsigned long long values[2] = {0};
    const long long refused[] = {
        MPI_T_pvar_reset(session, size.handle) != MPI_SUCCESS,
        MPI_T_pvar_readreset(session, size.handle, values) != MPI_SUCCESS,
        MPI_T_pvar_readreset(session, sum.handle, values) != MPI_SUCCESS,
        MPI_T_pvar_write(session, size.handle, values) != MPI_SUCCESS,
    };
    show_all("refused", refused, COUNT_OF(refused));
    show_pvar("after refusals", size);
}

static void bind_to_other_communicators(void) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm side = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, 0, -world_rank(), &reversed);
    MPI_Comm_split(WORLD, world_rank() > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, world_rank() == 0, 0, &inter);
    Pvar pvars[] = {
        started(sizes, reversed), started(sizes, inter), started(sizes, MPI_COMM_SELF), {0}};
    const char* const keys[] = {"reversed", "remote group", "self", "by value"};
    CHECK(try_bind(sizes, WORLD, &pvars[3]) == MPI_SUCCESS);
    start(pvars[3]);
    transfer(WORLD, 0, 1, 5);
    transfer(WORLD, 0, 2, 7);
    for (int i = 0; i < COUNT_OF(pvars); i++) show_pvar(keys[i], pvars[i]);
}

static void show_refusal(const char* key, void* object) {
    Pvar pvar;
    show(key, try_bind(sizes, object, &pvar) != MPI_SUCCESS &&
                  try_bind("coll_monitoring_a2a_count", object, &pvar) != MPI_SUCCESS);
}

static void bind_to_nonsense(void) {
    MPI_Comm comm = named_copy(WORLD, "short-lived");
    MPI_Comm freed = comm;
    MPI_Comm_free(&comm);
    show_refusal("refuses freed", &freed);
    show_refusal("refuses null handle", &(MPI_Comm){MPI_COMM_NULL});
    show_refusal("refuses null pointer", &(void*){NULL});
    show_refusal("refuses datatype", &(MPI_Datatype){MPI_INT});
    show_refusal("refuses garbage", &(long){12345});
    show_refusal("refuses no object", NULL);
}

static void outlive_the_communicator(void) {
    MPI_Comm comm = named_copy(WORLD, "short-lived");
    const Pvar operations = started("coll_monitoring_a2a_count", comm);
    const Pvar peers = started(sizes, comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Barrier(named_copy(WORLD, "in its place"));
    show_pvar("outlived", operations);
    show_pvar("outlived peers", peers);
    stop(peers);
    release(peers);
}

static void start_all_at_once(void) {
    CHECK(MPI_T_pvar_session_free(&session) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
    const Pvar first = bound(sizes, WORLD);
    const Pvar second = bound(sizes, WORLD);
    const Pvar all = {MPI_T_PVAR_ALL_HANDLES, 0};
    start(all);
    transfer(WORLD, 0, 1, 9);
    stop(all);
    transfer(WORLD, 0, 1, 90);
    show_pvar("all: first", first);
    show_pvar("all: second", second);
}

int main(void) {
    MPI_Init(NULL, NULL);
    open_session();
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, world_rank() < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (pair != MPI_COMM_NULL) {
        start_and_stop(pair, "size", sizes, send_bytes);
        start_and_stop(pair, "aggregate", "coll_monitoring_o2a_size", broadcast_bytes);
        reset(pair);
    }
    bind_to_other_communicators();
    bind_to_nonsense();
    outlive_the_communicator();
    start_all_at_once();
    close_session();
    MPI_Finalize();
    return 0;
}
