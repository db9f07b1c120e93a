#include <mpi.h>

#include <algorithm>
#include <vector>

#include "burn.h"

namespace mesh {

template <typename Value>
struct Grid {
    APART Value refine(int /*levels*/, const std::vector<Value>& /*marks*/) const {
        BURN(0.3);
        return {};
    }
};

APART long count_odd(const std::vector<int>& values) {
    return std::count_if(values.begin(), values.end(), std::labs);  // counts
}

}  // namespace mesh

int main(int count, char** words) {
    MPI_Init(&count, &words);
    double sum = mesh::Grid<double>().refine(count, {1.0});
    std::vector<int> values(1000000, count);
    for (const double end = thread_seconds() + 0.3; thread_seconds() < end; ++values[0]) {
        sum += static_cast<double>(mesh::count_odd(values));
    }
#pragma omp parallel num_threads(2)
    BURN(0.3);
    MPI_Finalize();
    return sum > 0 ? 0 : 1;
}
