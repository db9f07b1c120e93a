/* libpeerscope. The profiler holds a copy, so that an application may link to either. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include "tools/profiler/api/peerscope.h"

#include "tools/profiler/api/mark.h"

/* Null unless the profiler is loaded. */
#pragma weak peerscope_profiler_mark

/* A user who monitors a job and finds no phases in it should learn why. */
static void explain_once(void) {
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&explained)) return;
    const char* rank = getenv("PMIX_RANK");
    if (getenv("OMPI_MCA_pml_monitoring_run_folder") == NULL) return;
    if (rank != NULL && strcmp(rank, "0") != 0) return;
    fputs("peerscope: the marks of peerscope.h are recorded only with --profile or --timing.\n",
          stderr);
}

static void mark(int what, const char* text, size_t length) {
    if (peerscope_profiler_mark != NULL) {
        peerscope_profiler_mark(what, text, length);
    } else {
        explain_once();
    }
}

static size_t c_length(const char* text) { return text == NULL ? 0 : strlen(text); }

/* The hidden length is an int for some compilers and a size_t for others. */
static size_t fortran_length(const char* text, unsigned length) {
    while (length > 0 && text[length - 1] == ' ') --length;
    return length;
}

/* Each name as C spells it, and as Fortran compilers do. */
#define WITH_TEXT(name, what)                                                                 \
    void peerscope_##name(const char* text) { mark(PEERSCOPE_##what, text, c_length(text)); } \
    void peerscope_##name##_(const char* text, unsigned size) {                               \
        mark(PEERSCOPE_##what, text, fortran_length(text, size));                             \
    }                                                                                         \
    void peerscope_##name##__(const char* text, unsigned size) { peerscope_##name##_(text, size); }

#define WITHOUT_TEXT(name, what)                                     \
    void peerscope_##name(void) { mark(PEERSCOPE_##what, NULL, 0); } \
    void peerscope_##name##_(void) { peerscope_##name(); }           \
    void peerscope_##name##__(void) { peerscope_##name(); }

WITH_TEXT(phase_begin, PHASE_BEGIN)
WITHOUT_TEXT(phase_end, PHASE_END)
WITH_TEXT(comment, COMMENT)
WITHOUT_TEXT(checkpoint_begin, CHECKPOINT_BEGIN)
WITHOUT_TEXT(checkpoint_end, CHECKPOINT_END)
WITHOUT_TEXT(restart_begin, RESTART_BEGIN)
WITHOUT_TEXT(restart_end, RESTART_END)

#pragma GCC visibility pop
