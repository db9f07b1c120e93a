/* Changes its working folder between MPI_Init and MPI_Finalize. */
#include <sys/stat.h>
#include <unistd.h>

#include "testing.h"

int main(void) {
    MPI_Init(NULL, NULL);
    mkdir("elsewhere", 0700);
    CHECK(chdir("elsewhere") == 0);
    transfer(WORLD, 0, 1, 100);
    MPI_Finalize();
    return 0;
}
