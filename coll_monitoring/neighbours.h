// This rank's outgoing edges in a communicator's topology, in the order of a send buffer's blocks.
#pragma once

#include "ompi/monitored_comm.h"

namespace peerscope {

class Neighbours {
public:
    explicit Neighbours(Comm comm);

    [[nodiscard]] int count() const { return count_; }

    // A rank, or MPI_PROC_NULL at the edge of a grid.
    int operator[](int edge) const { return grid_ == nullptr ? listed_[edge] : on_grid(edge); }

private:
    [[nodiscard]] int on_grid(int edge) const;

    int rank_;
    int count_ = 0;
    const int* listed_ = nullptr;
    const mca_topo_base_comm_cart_t* grid_ = nullptr;
};

}  // namespace peerscope
