// Collectives. A rank depends on just those ranks whose data it gets, and in a barrier on all.
// Making a communicator or window, freeing a window and a fence count as barriers.
#include "tools/profiler/listeners/critical_path/followed_call.h"
#include "tools/profiler/mpi/volume.h"

namespace peerscope::shim::critical {
namespace {

// Without a relay, the clocks of an all-to-all grow with the square of the ranks.
constexpr int most_ranks_without_relay = 128;
constexpr int relay_radix = 4;
constexpr int entered_tag = 0;
constexpr int relayed_tag = 1;

bool anyone(int /*peer*/) { return true; }

// The edges of one collective at this rank.
class Edges {
public:
    void describe(const Call& call, Communicator& communicator) {
        communicator_ = &communicator;
        context_ = hash_word(communicator.collectives, communicator.id);
        // Data and barriers come only from ranks that have entered the call.
        expected_ = call.info().is_collective() ? Expected::sent : Expected::soon;
        const Arguments given = call.arguments();
        switch (call.info().pattern) {
            case Pattern::none:
            case Pattern::barrier:
                return connect_densely(given, Relay::among_all, anyone, anyone);
            case Pattern::one_to_all:
            case Pattern::all_to_one:
                return connect_rooted(given, call.info().pattern == Pattern::one_to_all);
            case Pattern::neighbours:
                return connect_neighbours(given);
            case Pattern::all_to_all:
            case Pattern::scan:
                return connect_unrooted(given);
        }
    }

    // Just before MPI starts it.
    void begin(const FollowedCall& followed) const {
        if (relay_ != Relay::none) {
            const Path path = contribution(followed);
            for (std::int64_t stride = 1; stride < size(); stride *= relay_radix) {
                for_each_partner(stride, +1, [&](WorldRank peer) {
                    pass_on({context_, peer, entered_tag}, path);
                });
            }
        }
        for (const WorldRank peer : destinations_) followed.send({context_, peer, entered_tag});
    }

    void finish(FollowedCall& followed) const {
        if (relay_ != Relay::none) finish_relay(followed);
        for (const WorldRank peer : sources_)
            followed.depend_on({context_, peer, entered_tag}, expected_);
    }

private:
    // A relay passes the maximum on in rounds, so it needs log(ranks) messages for each rank. It
    // takes a call in which all members are present; otherwise clocks go straight to their peers.
    // Before the call, each rank's own clock goes to its partners of all rounds. That tells them
    // that it takes part, and they wait for no other.
    enum class Relay { none, among_all, upwards };

    [[nodiscard]] int size() const { return communicator_->members->size(); }

    template <typename Wanted>
    void add_peers(Vector<WorldRank>& list, Wanted wanted) {
        const int self = communicator_->is_inter() ? -1 : communicator_->rank;
        for (int peer = 0; peer < communicator_->peers->size(); ++peer) {
            if (peer != self && wanted(peer)) list.push_back(communicator_->world_rank(peer));
        }
    }

    template <typename SendsTo, typename ReceivesFrom>
    void connect(SendsTo sends_to, ReceivesFrom receives_from) {
        add_peers(destinations_, sends_to);
        add_peers(sources_, receives_from);
    }

    // For patterns in which most pairs have an edge. Every member decides alike.
    template <typename SendsTo, typename ReceivesFrom>
    void connect_densely(const Arguments& call, Relay relay, SendsTo sends_to,
                         ReceivesFrom receives_from) {
        if (relay != Relay::none && call.info().form == Form::blocking &&
            !communicator_->is_inter() && size() > relay_radix) {
            relay_ = relay;
        } else if (std::max(size(), communicator_->peers->size()) > most_ranks_without_relay) {
            note(Gap::large_collective);
        } else {
            connect(sends_to, receives_from);
        }
    }

    void connect_rooted(const Arguments& call, bool from_root) {
        const auto moves_data = [&](bool sending, int block) {
            return (sending ? send_bytes(call, block) : receive_bytes(call, block)) > 0;
        };
        if (is_root(call, *communicator_)) {
            if (call.is_null(Role::send_counts) || call.is_null(Role::receive_counts)) return;
            return add_peers(from_root ? destinations_ : sources_,
                             [&](int peer) { return moves_data(from_root, peer); });
        }
        const WorldRank root = communicator_->world_rank(call.integer(Role::root));
        if (root != no_rank && moves_data(!from_root, 0)) {
            (from_root ? sources_ : destinations_).push_back(root);
        }
    }

    void connect_neighbours(const Arguments& call) {
        const auto add = [&](Vector<WorldRank>& list, const Vector<int>& peers, auto bytes) {
            for (std::size_t block = 0; block < peers.size(); ++block) {
                const WorldRank peer = communicator_->world_rank(peers[block]);
                if (peer != no_rank && bytes(call, static_cast<int>(block)) > 0)
                    list.push_back(peer);
            }
        };
        const Neighbours all =
            neighbours_in(call.handle<MPI_Comm>(Role::comm), communicator_->rank);
        if (!call.is_null(Role::send_counts)) add(destinations_, all.destinations, send_bytes);
        if (!call.is_null(Role::receive_counts)) add(sources_, all.sources, receive_bytes);
    }

    // A rank may then leave before its partners have entered, so it is only the last resort.
    Relay relay_despite_empty_blocks() {
        if (size() <= most_ranks_without_relay) return Relay::none;
        expected_ = Expected::soon;
        return Relay::among_all;
    }

    void connect_unrooted(const Arguments& call) {
        const int rank = communicator_->rank;
        const bool in_place = call.in_place(Role::send_buffer);
        if (call.is_null(Role::receive_counts) || (!in_place && call.is_null(Role::send_counts))) {
            return;
        }
        const auto gets = [&](int block) { return receive_bytes(call, block) > 0; };
        const auto gives = [&](int block) { return send_bytes(call, block) > 0; };
        const auto gets_own = [&](int /*block*/) { return gets(rank); };
        if (call.has(Role::send_counts)) {
            return connect([&](int peer) { return in_place ? gets(peer) : gives(peer); }, gets);
        }
        if (communicator_->is_inter() && call.has(Role::send_count)) {
            if (!in_place) connect_densely(call, Relay::none, gives, gets);
            return;
        }
        const bool is_uneven = call.has(Role::receive_counts);
        const int blocks = is_uneven ? size() : 1;
        int with_data = 0;
        for (int block = 0; block < blocks; ++block) with_data += gets(block) ? 1 : 0;
        if (with_data == 0) return;

        if (call.info().pattern == Pattern::scan) {
            connect_densely(
                call, Relay::upwards, [&](int peer) { return peer > rank; },
                [&](int peer) { return peer < rank; });
        } else if (with_data < blocks && call.info().volume == Volume::gathered) {
            contributes_ = gets(rank);
            connect_densely(call, relay_despite_empty_blocks(), gets_own, gets);
        } else if (with_data < blocks && !communicator_->is_inter()) {
            listens_ = gets(rank);
            connect_densely(call, relay_despite_empty_blocks(), gets, gets_own);
        } else {
            connect_densely(call, Relay::among_all, anyone, anyone);
        }
    }

    // Calls visit(world rank) for each partner of one round, above (+1) or below (-1) this rank.
    template <typename Visit>
    void for_each_partner(std::int64_t stride, int direction, Visit visit) const {
        const std::int64_t ranks = size();
        for (std::int64_t step = stride; step < std::min(stride * relay_radix, ranks);
             step += stride) {
            const std::int64_t peer = communicator_->rank + direction * step;
            if (relay_ == Relay::upwards && (peer < 0 || peer >= ranks)) return;
            visit(communicator_->world_rank(static_cast<int>((peer + ranks) % ranks)));
        }
    }

    [[nodiscard]] Path contribution(const FollowedCall& followed) const {
        Path path;
        if (contributes_) followed.depart(path);
        return path;
    }

    static void pass_on(const Envelope& to, const Path& path) {
        inbox->channel.send(to.peer, [&](ClockMessage& message) {
            message.context = to.context;
            message.tag = to.tag;
            message.question = 0;
            message.path.length = path.length;
            message.path.when = path.when;
            message.path.rank = path.rank;
            message.path.copy_shares_of(path);
        });
    }

    void finish_relay(FollowedCall& followed) const {
        Path known = contribution(followed);
        const auto merge = [&](const ClockMessage& message) { known.merge(message.path); };
        for (std::int64_t stride = 1; stride < size(); stride *= relay_radix) {
            if (stride > 1) {
                for_each_partner(stride, +1, [&](WorldRank peer) {
                    pass_on({context_, peer, relayed_tag}, known);
                });
            }
            for_each_partner(stride, -1, [&](WorldRank peer) {
                if (followed.receive({context_, peer, entered_tag}, expected_, merge) &&
                    stride > 1) {
                    followed.receive({context_, peer, relayed_tag}, Expected::promised, merge);
                }
            });
        }
        if (listens_) followed.depend_on(known);
    }

    Communicator* communicator_ = nullptr;  // its call or request holds it
    std::uint64_t context_ = 0;
    Expected expected_ = Expected::sent;
    Relay relay_ = Relay::none;
    bool contributes_ = true;
    bool listens_ = true;
    Vector<WorldRank> destinations_;
    Vector<WorldRank> sources_;
};

class CollectiveOperation final : public Operation {
public:
    CollectiveOperation(Edges edges, bool is_active)
        : edges_(std::move(edges)), is_active_(is_active) {}

    void begin(FollowedCall& followed) override {
        if (!std::exchange(is_active_, true)) edges_.begin(followed);
    }
    void finish(FollowedCall& followed, const Status& /*status*/) override {
        if (std::exchange(is_active_, false)) edges_.finish(followed);
    }
    void fail() override { is_active_ = false; }
    void abandon() override { destroy(this); }

private:
    Edges edges_;
    bool is_active_;
};

struct Collective {
    Communicator* communicator = nullptr;
    Edges edges;

    void before(FollowedCall& followed) {
        communicator = followed.communicator();
        if (communicator == nullptr) return;
        edges.describe(followed.call, *communicator);
        if (followed.call.info().form != Form::persistent) edges.begin(followed);
    }

    void after(FollowedCall& followed) {
        const Call& call = followed.call;
        const Form form = call.info().form;
        if (communicator == nullptr) return note_unfollowed(call);
        // MPI may refuse the arguments on this rank alone, and its handler need not return.
        if (!call.succeeded() && (form != Form::blocking || !took_place(call.error))) return;
        ++communicator->collectives;
        if (call.routine == Routine::Win_free) forget_epochs(*communicator);
        if (form == Form::blocking || is_shared_and_complete(call.new_handle)) {
            if (form != Form::persistent) edges.finish(followed);
        } else if (call.new_request != nullptr) {
            call.new_request->state =
                create<CollectiveOperation>(std::move(edges), form == Form::nonblocking);
        }
    }
};

// Its members have no communicator in common until they have made this one.
struct MakingWithoutParent : NothingBefore {
    void after(FollowedCall& followed) {
        Communicator* made = followed.call.new_communicator;
        if (made == nullptr) return;
        if (!FollowedCall::is_followed(made)) return note(Gap::other_job);
        Edges edges;
        edges.describe(followed.call, *made);
        ++made->collectives;
        edges.begin(followed);
        edges.finish(followed);
    }
};

}  // namespace

Handler collective_handler(const RoutineInfo& routine) {
    const bool makes = routine.family != Family::other &&
                       (routine.has(Role::new_comm) || routine.has(Role::new_window));
    if (makes && !has_common_parent(routine.base)) return follow<MakingWithoutParent>;
    const bool is_barrier =
        makes || routine.base == Routine::Win_fence || routine.base == Routine::Win_free;
    return is_barrier || routine.is_collective() ? follow<Collective> : nullptr;
}

}  // namespace peerscope::shim::critical
