/* requests TOTAL N...: for each rising N, order and kind of tag, 2 ranks post N receives and N
 * sends and wait for them one by one, until there have been TOTAL. Under callgrind it dumps the
 * instructions.
 *
 * Messages are sent in the order of their receives, so that Open MPI's own matching is linear, and
 * have all arrived before the first wait, so that none polls. */
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define WORLD MPI_COMM_WORLD

enum { MOST = 1 << 15 };
enum { FORWARD, REVERSE, SHUFFLED, ORDERS };
enum { SAME, DISTINCT, WILDCARD, KINDS };

static MPI_Request receives[MOST], sends[MOST];
static int in[MOST], turns[MOST];

/* A rank that spins would take the processor from the one under callgrind. */
int sched_yield(void) { return usleep(30); }

static void arrange(int count, int order) {
    for (int i = 0; i < count; i++) {
        const int other = order == SHUFFLED ? (int)(random() % (i + 1)) : i;
        turns[i] = turns[other];
        turns[other] = order == REVERSE ? count - 1 - i : i;
    }
}

static void exchange(int peer, int count, int kind) {
    const int source = kind == WILDCARD ? MPI_ANY_SOURCE : peer;
    CALLGRIND_TOGGLE_COLLECT;
    for (int i = 0; i < count; i++) {
        const int tag = kind == WILDCARD ? MPI_ANY_TAG : kind == SAME ? 0 : i;
        MPI_Irecv(&in[i], 1, MPI_INT, source, tag, WORLD, &receives[i]);
    }
    CALLGRIND_TOGGLE_COLLECT;
    for (int i = 0; i < count; i++) {
        /* Without pauses the transport would run out of room, and a send would poll. */
        if (i % 32 == 0) PMPI_Barrier(WORLD);
        CALLGRIND_TOGGLE_COLLECT;
        MPI_Isend(&turns[i], 1, MPI_INT, peer, kind == SAME ? 0 : i, WORLD, &sends[i]);
        CALLGRIND_TOGGLE_COLLECT;
    }
    MPI_Barrier(WORLD);
    CALLGRIND_TOGGLE_COLLECT;
    for (int i = 0; i < count; i++) {
        MPI_Wait(&receives[turns[i]], MPI_STATUS_IGNORE);
        MPI_Wait(&sends[turns[i]], MPI_STATUS_IGNORE);
    }
    CALLGRIND_TOGGLE_COLLECT;
    MPI_Barrier(WORLD);
}

int main(int words, char** word) {
    const char* orders[] = {"forward", "reverse", "shuffled"};
    const char* kinds[] = {"same tag", "distinct tags", "wildcards"};
    int rank = 0;
    MPI_Init(&words, &word);
    MPI_Comm_rank(WORLD, &rank);
    if (strtol(word[words - 1], NULL, 10) > MOST) MPI_Abort(WORLD, 2);
    CALLGRIND_START_INSTRUMENTATION;
    for (int at = 2; at < words; at++) {
        const int count = (int)strtol(word[at], NULL, 10);
        for (int each = 0; each < ORDERS * KINDS; each++) {
            char label[64];
            arrange(count, each / KINDS);
            for (long left = strtol(word[1], NULL, 10); left > 0; left -= count) {
                exchange(1 - rank, count, each % KINDS);
            }
            snprintf(label, sizeof label, "%s, %s: %d", orders[each / KINDS], kinds[each % KINDS],
                     count);
            CALLGRIND_DUMP_STATS_AT(label);
        }
    }
    CALLGRIND_STOP_INSTRUMENTATION;
    MPI_Waitall(1, receives, MPI_STATUSES_IGNORE);
    MPI_Finalize();
    return 0;
}
