/* PHASE(routine, arguments) makes the call in a phase that bears the routine's name. */
#pragma once

#include "pvars.h"

static inline void end_phase(Pvar flush, const char* name) {
    start(flush);
    CHECK(MPI_T_pvar_write(session, flush.handle, name) == MPI_SUCCESS);
    stop(flush);
}

#define PHASE(flush, routine, ...)                  \
    do {                                            \
        end_phase(flush, "between");                \
        CHECK(routine(__VA_ARGS__) == MPI_SUCCESS); \
        end_phase(flush, #routine);                 \
    } while (0)
