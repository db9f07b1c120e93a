/* Calls MPI from its own code and from the libraries that its arguments name, which it then closes.
 */
#include <dlfcn.h>

#include "stopwatch.h"

static void often(int* data) {
    for (int i = 0; i < 5; i++) MPI_Bcast(data, 1, MPI_INT, 0, WORLD); /* often */
}

int main(int count, char** words) {
    int data[4] = {0};
    MPI_Init(NULL, NULL);
    often(data);
    if (world_rank() == 0) sleep_ms(500);
    MPI_Bcast(data, 4, MPI_INT, 0, WORLD); /* slowly */
    for (int at = 1; at < count; at++) {
        void* library = dlopen(words[at], RTLD_NOW);
        CHECK(library != NULL);
        ((void (*)(void))dlsym(library, "from_library"))();
        if (at == count - 1) dlclose(library);
    }
    MPI_Finalize();
    return 0;
}
