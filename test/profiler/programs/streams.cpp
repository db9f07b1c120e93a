#include <mpi.h>

#include <fstream>

int main() {
    int step = 0;
    MPI_Init(nullptr, nullptr);
    std::ofstream("streams.ckpt") << 7;
    std::ifstream("streams.ckpt") >> step;
    MPI_Finalize();
    return step == 7 ? 0 : 1;
}
