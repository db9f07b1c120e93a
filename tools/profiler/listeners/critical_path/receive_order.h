// Which clock belongs to which receive. The n-th clock of an envelope belongs to its n-th message,
// and receives match in the order of their posting, whatever the order in which they complete.
//
// So before a receive takes a clock, those posted before it that accept its envelope get theirs.
// Each is served once, and finding it takes constant time: those that a later one has overtaken are
// listed by what they accept. Needs the ModelLock.
#pragma once

#include "tools/profiler/listeners/critical_path/inbox.h"

namespace peerscope::shim::critical {

constexpr WorldRank any_source = -2;
constexpr std::int32_t any_tag = -1;

struct PostedReceive {
    enum class State : std::uint8_t { served, recent, overtaken, holding };

    Envelope posted;   // perhaps with wildcards
    Envelope matched;  // the same, until MPI has said more; the peer is -1 if it was cancelled
    std::uint64_t number;
    Link<PostedReceive> link;
    KeptClock* clock;  // that it was served with, if any
    State state;
    bool may_be_cancelled;

    [[nodiscard]] bool is_certain() const {
        return matched.peer != any_source && matched.tag != any_tag && !may_be_cancelled;
    }
};

class ReceiveOrder {
public:
    constexpr explicit ReceiveOrder(Inbox& clocks) : inbox_(clocks) {}

    // Fills in PostedReceive::matched if MPI can tell.
    struct Asker {
        void (*ask)(PostedReceive& receive, const void* context);
        const void* context;
    };

    // The number that a receive posted now comes before.
    [[nodiscard]] std::uint64_t next_number() const { return posted_; }

    PEERSCOPE_INLINE void add(PostedReceive& receive) {
        receive.number = posted_++;
        receive.state = PostedReceive::State::recent;
        recent_.push_back(receive);
        ++inbox_.posted_receives;
    }

    PEERSCOPE_INLINE void remove(PostedReceive& receive) {
        const auto state = std::exchange(receive.state, PostedReceive::State::served);
        if (state == PostedReceive::State::served) return;
        --inbox_.posted_receives;
        if (PEERSCOPE_LIKELY(state == PostedReceive::State::recent)) return recent_.remove(receive);
        state == PostedReceive::State::holding ? remove_holding(receive)
                                               : remove_overtaken(receive);
    }

    // Serves the receives before `number` that accept the envelope. If its message has arrived they
    // must have matched; with Expected::maybe they are served as far as there are clocks. False if
    // it is not known what one of them matched.
    PEERSCOPE_INLINE bool serve_before(std::uint64_t number, const Envelope& envelope,
                                       Expected expected, Asker asker) {
        const PostedReceive* oldest = recent_.first();
        const bool is_first =
            overtaken_.size() == 0 && (oldest == nullptr || oldest->number >= number);
        return PEERSCOPE_LIKELY(is_first) || serve_others(number, envelope, expected, asker);
    }

    // Threads that post at the same time may reach MPI in another order than they reach us. Then a
    // receive may hold the clock of a message that another has got. This takes one back if the
    // inbox has none for the envelope; its holder will find one when it completes.
    void take_back(const Envelope& envelope);

private:
    using Receives = List<PostedReceive, &PostedReceive::link>;

    bool serve_others(std::uint64_t number, const Envelope& envelope, Expected expected,
                      Asker asker);
    void hold(PostedReceive& receive);
    void remove_holding(PostedReceive& receive);
    void overtake_before(std::uint64_t number);
    void remove_overtaken(PostedReceive& receive);
    PostedReceive* oldest_accepting(const Envelope& envelope, std::uint64_t before);

    Inbox& inbox_;
    std::uint64_t posted_ = 0;
    Receives recent_;
    HashMap<Envelope, Receives> holding_;  // by the envelope of the clock that each holds
    HashMap<Envelope, Receives> overtaken_;
    std::size_t overtaken_wildcards_ = 0;
};

}  // namespace peerscope::shim::critical
