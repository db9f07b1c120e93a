#include "coll_monitoring/neighbours.h"

namespace peerscope {

Neighbours::Neighbours(Comm comm) : rank_(ompi_comm_rank(comm)) {
    if (OMPI_COMM_IS_CART(comm)) {
        grid_ = comm->c_topo->mtc.cart;
        count_ = 2 * grid_->ndims;
    } else if (OMPI_COMM_IS_GRAPH(comm)) {
        const mca_topo_base_comm_graph_t& graph = *comm->c_topo->mtc.graph;
        const int first = rank_ == 0 ? 0 : graph.index[rank_ - 1];
        listed_ = graph.edges + first;
        count_ = graph.index[rank_] - first;
    } else if (OMPI_COMM_IS_DIST_GRAPH(comm)) {
        listed_ = comm->c_topo->mtc.dist_graph->out;
        count_ = comm->c_topo->mtc.dist_graph->outdegree;
    }
}

// Each dimension has two edges, downwards first. Ranks are in row-major order.
int Neighbours::on_grid(int edge) const {
    const int dimension = edge / 2;
    const int length = grid_->dims[dimension];
    int stride = 1;
    for (int later = dimension + 1; later < grid_->ndims; ++later) stride *= grid_->dims[later];
    const int here = rank_ / stride % length;
    const int there = here + (edge % 2 == 0 ? -1 : 1);
    if ((there < 0 || there == length) && grid_->periods[dimension] == 0) return MPI_PROC_NULL;
    return rank_ + ((there + length) % length - here) * stride;
}

}  // namespace peerscope
