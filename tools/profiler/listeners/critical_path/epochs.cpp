// One-sided epochs: an edge from each MPI_Win_post to its origins, and from each MPI_Win_complete
// to its targets' MPI_Win_wait.
#include "tools/profiler/listeners/critical_path/followed_call.h"

namespace peerscope::shim::critical {
namespace {

constexpr int post_tag = 0;
constexpr int complete_tag = 1;

struct OpenEpochs {
    Vector<WorldRank> origins;
    Vector<WorldRank> targets;
    Vector<WorldRank> targets_unheard;
};

Immortal<HashMap<std::uint64_t, OpenEpochs*>> by_window;

struct Epochs {
    std::uint64_t window = 0;
    OpenEpochs* open = nullptr;

    void before(FollowedCall& followed) {
        if (followed.communicator() == nullptr) return;
        window = followed.communicator()->id;
        OpenEpochs** known = by_window->find_or_add(window);
        if (known != nullptr && *known == nullptr) *known = create<OpenEpochs>();
        if (known == nullptr || (open = *known) == nullptr) return;
        if (followed.call.routine == Routine::Win_post) {
            open->origins = group_of(followed.call);
            for (const WorldRank peer : open->origins) followed.send({window, peer, post_tag});
        } else if (followed.call.routine == Routine::Win_complete) {
            for (const WorldRank peer : open->targets) followed.send({window, peer, complete_tag});
            open->targets.clear();
        }
    }

    void after(FollowedCall& followed) {
        const Call& call = followed.call;
        if (open == nullptr) return note_unfollowed(call);
        if (!call.succeeded() || call.found_nothing || call.routine == Routine::Win_post) return;
        if (call.routine == Routine::Win_start) return start(followed);
        const bool completes = call.routine == Routine::Win_complete;
        const Vector<WorldRank> peers =
            std::exchange(completes ? open->targets_unheard : open->origins, {});
        for (const WorldRank peer : peers) {
            followed.depend_on({window, peer, completes ? post_tag : complete_tag}, Expected::soon);
        }
    }

    // MPI may wait for the posts in MPI_Win_start, or as late as MPI_Win_complete.
    void start(FollowedCall& followed) const {
        open->targets = group_of(followed.call);
        open->targets_unheard.clear();
        for (const WorldRank peer : open->targets) {
            const Envelope from{window, peer, post_tag};
            if (inbox->find(from, Expected::maybe).message != nullptr) {
                followed.depend_on(from, Expected::sent);
            } else {
                open->targets_unheard.push_back(peer);
            }
        }
    }

    static Vector<WorldRank> group_of(const Call& call) {
        return world_ranks_in(call.arguments().handle<MPI_Group>(Role::group));
    }
};

}  // namespace

Handler epoch_handler(const RoutineInfo& routine) {
    constexpr std::array routines{Routine::Win_post, Routine::Win_start, Routine::Win_complete,
                                  Routine::Win_wait, Routine::Win_test};
    const bool is_ours =
        std::find(routines.begin(), routines.end(), routine.base) != routines.end();
    return is_ours ? follow_or_poll<Epochs>(routine) : nullptr;
}

void forget_epochs(const Communicator& window) {
    if (OpenEpochs** known = by_window->find(window.id)) destroy(*known);
    by_window->erase(window.id);
}

}  // namespace peerscope::shim::critical
