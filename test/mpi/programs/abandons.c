/* abandons main|ended|living: on that thread, a reduction's own operator leaves it by longjmp. Then
 * rank 0 sends 7 bytes to rank 1. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#include "testing.h"

static jmp_buf outside;
static sem_t done;

static void jump(void* in, void* out, int* count, MPI_Datatype* type) {
    (void)in, (void)out, (void)count, (void)type;
    longjmp(outside, 1);
}

static void* abandon(void* lives_on) {
    static int value;
    static MPI_Op op;
    MPI_Op_create(jump, 1, &op);
    if (!setjmp(outside)) MPI_Reduce(&value, &(int){0}, 1, MPI_INT, op, 0, WORLD);
    transfer(WORLD, 0, 1, 7);
    sem_post(&done);
    while (lives_on != NULL) pause();
    return NULL;
}

int main(int argc, char** argv) {
    int provided = 0;
    pthread_t thread = 0;
    CHECK(argc == 2);
    sem_init(&done, 0, 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    const int lives_on = strcmp(argv[1], "living") == 0;
    if (strcmp(argv[1], "main") == 0) {
        abandon(NULL);
    } else {
        pthread_create(&thread, NULL, abandon, lives_on ? &thread : NULL);
        lives_on ? sem_wait(&done) : pthread_join(thread, NULL);
    }
    MPI_Finalize();
    return 0;
}
