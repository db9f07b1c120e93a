/* Short ways to use pvars, all in one session. */
#pragma once

#include "testing.h"

typedef struct { /* NOLINT(modernize-use-using): C programs include this too */
    MPI_T_pvar_handle handle;
    int count;
} Pvar;

static MPI_T_pvar_session session;

static inline void open_session(void) {
    int provided = 0;
    CHECK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
}

/* Comes before MPI_Finalize: Open MPI 4.1 itself crashes in the other order. */
static inline void close_session(void) {
    CHECK(MPI_T_pvar_session_free(&session) == MPI_SUCCESS);
    CHECK(MPI_T_finalize() == MPI_SUCCESS);
}

/* The index of the pvar in whatever class it has, or -1. */
static inline int pvar_index(const char* name) {
    const int classes[] = {MPI_T_PVAR_CLASS_SIZE, MPI_T_PVAR_CLASS_COUNTER,
                           MPI_T_PVAR_CLASS_AGGREGATE, MPI_T_PVAR_CLASS_GENERIC,
                           MPI_T_PVAR_CLASS_TIMER};
    for (int i = 0, index = 0; i < COUNT_OF(classes); i++) {
        if (MPI_T_pvar_get_index(name, classes[i], &index) == MPI_SUCCESS) return index;
    }
    return -1;
}

static inline int try_bind(const char* name, void* object, Pvar* pvar) {
    return MPI_T_pvar_handle_alloc(session, pvar_index(name), object, &pvar->handle, &pvar->count);
}

static inline Pvar bound(const char* name, MPI_Comm comm) {
    Pvar pvar;
    CHECK(try_bind(name, &comm, &pvar) == MPI_SUCCESS);
    return pvar;
}

static inline void start(Pvar pvar) {
    CHECK(MPI_T_pvar_start(session, pvar.handle) == MPI_SUCCESS);
}

static inline void stop(Pvar pvar) { CHECK(MPI_T_pvar_stop(session, pvar.handle) == MPI_SUCCESS); }

static inline void release(Pvar pvar) {
    CHECK(MPI_T_pvar_handle_free(session, &pvar.handle) == MPI_SUCCESS);
}

static inline Pvar started(const char* name, MPI_Comm comm) {
    const Pvar pvar = bound(name, comm);
    start(pvar);
    return pvar;
}

/* Also checks that the read fills no more values than the handle has. */
static inline void show_pvar(const char* key, Pvar pvar) {
    long long* values = (long long*)malloc((pvar.count + 1) * sizeof *values);
    for (int i = 0; i <= pvar.count; i++) values[i] = -1;
    CHECK(MPI_T_pvar_read(session, pvar.handle, values) == MPI_SUCCESS);
    CHECK(values[pvar.count] == -1);
    show_all(key, values, pvar.count);
    free(values);
}
