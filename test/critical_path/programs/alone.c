/* OpenMP on two threads, with no MPI unless WITH_MPI. It prints how long each piece of work took.
 */
#include <omp.h>
#include <peerscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void work(const char* name, int thread, int units) {
    const double began = seconds();
    usleep(units * 200000);
    printf("%s%d %f\n", name, thread, seconds() - began);
}

/* Not inlined, so that the runtime starts only here. */
__attribute__((noinline)) static void region(const char* name, int first, int second) {
#pragma omp parallel num_threads(2)
    work(name, omp_get_thread_num(), omp_get_thread_num() == 0 ? first : second);
}

__attribute__((noinline)) static void in_turn(const char* name, int units) {
#pragma omp parallel num_threads(2)
#pragma omp critical
    work(name, omp_get_thread_num(), units);
}

static void uneven(void) {
    peerscope_phase_begin("serial");
    work("serial", 0, 2);
    peerscope_phase_end();
    peerscope_phase_begin("uneven");
    region("uneven", 1, 3);
    peerscope_phase_end();
}

#ifdef __clang__
static void control(int command) { printf("control %d\n", omp_control_tool(command, 0, NULL)); }

static void controlled(void) {
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
#endif
    work("before", 0, 1);
    control(omp_control_tool_start);
    region("first", 1, 1);
    control(omp_control_tool_pause);
    region("paused", 1, 0);
    control(omp_control_tool_start);
    region("second", 1, 2);
    control(omp_control_tool_end);
    control(omp_control_tool_start);
    work("after", 0, 1);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
#endif

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "uneven") == 0) uneven();
#ifdef __clang__
    if (strcmp(mode, "controlled") == 0) controlled();
#endif
    if (strcmp(mode, "late") == 0) work("serial", 0, 2);
    if (strcmp(mode, "late") == 0 || strcmp(mode, "forks") == 0) region("short", 0, 0);
    if (strcmp(mode, "forks") == 0) {
        fflush(stdout);
        if (fork() == 0) exit(0);
        wait(NULL);
    }
    if (strcmp(mode, "turns") != 0) return 0;
    in_turn("early", 2);
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    in_turn("later", 1);
    if (argc > 2 && system(argv[2]) != 0) return 1;
    MPI_Finalize();
#endif
    return 0;
}
