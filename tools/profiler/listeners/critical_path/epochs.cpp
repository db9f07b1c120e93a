// One-sided epochs: an edge from each MPI_Win_post to its origins, and from each MPI_Win_complete
// to its targets' MPI_Win_wait.
#include "tools/profiler/listeners/critical_path/operation.h"

namespace peerscope::shim::critical {
namespace {

constexpr int post_tag = 0;
constexpr int complete_tag = 1;

void send_to(const Vector<int>& peers, const Communicator& window, int tag, const Visit& visit) {
    const Path path = visit.departure();
    for (const int peer : peers) {
        if (peer != nobody) post().send({window.context, peer, tag}, path);
    }
}

void fetch_from(Vector<int> peers, const Communicator& window, int tag, Visit& visit) {
    while (!peers.empty()) {
        const int peer = peers.pop_back();
        if (peer != nobody) post().fetch({window.context, peer, tag}, visit.arrived);
    }
}

// MPI may wait for the posts in MPI_Win_start, or as late as MPI_Win_complete.
void start_epoch(Communicator& window, const Call& call, Visit& visit) {
    window.targets = world_ranks_of(call.group());
    window.targets_unheard.clear();
    post().collect();
    for (const int peer : window.targets) {
        const Envelope from{window.context, peer, post_tag};
        if (post().peek(from, 0) != nullptr) {
            post().fetch(from, visit.arrived);
        } else {
            window.targets_unheard.push_back(peer);
        }
    }
}

}  // namespace

void before_epoch_call(Communicator& window, const Call& call, const Visit& visit) {
    if (call.routine() == Routine::Win_post) {
        window.origins = world_ranks_of(call.group());
        send_to(window.origins, window, post_tag, visit);
    } else if (call.routine() == Routine::Win_complete) {
        send_to(std::exchange(window.targets, {}), window, complete_tag, visit);
    }
}

void after_epoch_call(Communicator& window, const Call& call, Visit& visit) {
    const Routine routine = call.routine();
    if (routine == Routine::Win_start) {
        start_epoch(window, call, visit);
    } else if (routine == Routine::Win_complete) {
        fetch_from(std::exchange(window.targets_unheard, {}), window, post_tag, visit);
    } else if (routine == Routine::Win_wait || (routine == Routine::Win_test && call.flag())) {
        fetch_from(std::exchange(window.origins, {}), window, complete_tag, visit);
    }
}

}  // namespace peerscope::shim::critical
