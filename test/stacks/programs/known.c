/* known CASE [WORD...]: functions whose times are known. Tests find lines by their comments. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "../../survival/programs/progress.h"
#include "burn.h"

static volatile int calls;

APART void hot(void) { BURN(0.06); /* in hot */ }
APART void warm(void) { BURN(0.03); }
APART void only_on_one(void) { BURN(0.03); }
APART void prepare(void) { BURN(0.3); }

APART void recurse(int depth) {
    depth == 0 ? warm() : recurse(depth - 1);
    ++calls;
}

APART void add_up(void) {
    int value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* the sum */
}

APART void doze(void) {
    CHECK(nanosleep(&(struct timespec){0, 40000000}, NULL) == 0); /* the nap */
}

APART void step(void) {
    hot();
    recurse(3);
    if (world_rank() == 1) only_on_one();
    add_up();
    ++calls;
}

APART void with_large_frame(void (*work)(void)) {
    volatile char room[100000];
    room[0] = 1;
    work();
    calls += room[0];
}

APART void* worker(void* unused) {
    for (int turn = 0; turn < 15; ++turn) warm();
    return unused;
}

APART void loop_for_ever(void) {
    for (;;) calls = calls + 1; /* the loop */
}

APART void wait_for(int peer) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); /* the receive */
    calls += value;
}

APART void read_input(void) {
    int ends[2];
    char byte = 0;
    CHECK(pipe(ends) == 0 && read(ends[0], &byte, 1) == 1); /* the read */
}

APART void call_library(const char* path, const char* name) {
    void* library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    ((void (*)(void))dlsym(library, name))();
    CHECK(dlclose(library) == 0);
}

APART void keep_secret(const char* secret) {
    volatile char copy[64];
    for (size_t at = 0; at < strlen(secret); ++at) copy[at] = (char)(secret[at] + 1);
    BURN(0.4);
    calls += copy[0];
}

static void hang(void) {
    start_progress()->steps = 1;
    if (world_rank() == 1) loop_for_ever();
    if (world_rank() == 2) read_input();
    wait_for(1);
}

static void until_stopped(void) {
    volatile struct progress* progress = start_progress();
    transfer(WORLD, 0, 1, 11);
    for (; access("stop", F_OK) != 0; ++progress->steps) warm();
}

int main(int count, char** words) {
    const char* name = words[1];
    if (!strcmp(name, "closed-early")) prctl(PR_SET_DUMPABLE, 0);
    MPI_Init(&count, &words);
    if (!strcmp(name, "steps")) {
        prepare();
        for (int turn = 0; turn < 10; ++turn) step();
    }
    for (int turn = 0; !strcmp(name, "naps") && turn < 20; ++turn) doze(), warm();
    for (int turn = 0; !strcmp(name, "deep") && turn < 10; ++turn) with_large_frame(hot), warm();
    for (int turn = 0; !strcmp(name, "repeat") && turn < atoi(words[2]); ++turn) hot();
    if (!strcmp(name, "thread")) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, worker, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    for (int word = 2; !strcmp(name, "libraries") && word < count; word += 2) {
        call_library(words[word], words[word + 1]);
    }
    if (!strcmp(name, "removed")) CHECK(unlink(words[0]) == 0), prepare();
    if (!strcmp(name, "closed-late")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(name, "secret") || strstr(name, "closed-")) keep_secret("HAL9000HAL");
    if (!strcmp(name, "hang")) hang();
    if (!strcmp(name, "until-stopped")) until_stopped();
    MPI_Finalize();
    return 0;
}
