#include "tools/profiler/listeners/critical_path/receive_order.h"

namespace peerscope::shim::critical {
namespace {

bool has_wildcard(const Envelope& posted) {
    return posted.peer == any_source || posted.tag == any_tag;
}

}  // namespace

void ReceiveOrder::hold(PostedReceive& receive) {
    Receives* alike = holding_.find_or_add(receive.clock->envelope());
    if (alike == nullptr) return;
    receive.state = PostedReceive::State::holding;
    alike->push_back(receive);
    ++inbox_.posted_receives;
}

void ReceiveOrder::remove_holding(PostedReceive& receive) {
    const Envelope envelope = receive.clock->envelope();
    Receives& alike = *holding_.find(envelope);
    alike.remove(receive);
    if (alike.first() == nullptr) holding_.erase(envelope);
}

void ReceiveOrder::take_back(const Envelope& envelope) {
    if (inbox_.find(envelope, Expected::maybe).message != nullptr) return;
    const Receives* alike = holding_.find(envelope);
    if (alike == nullptr) return;
    PostedReceive& holder = *alike->first();
    remove(holder);
    inbox_.put_back(std::exchange(holder.clock, nullptr));
}

void ReceiveOrder::overtake_before(std::uint64_t number) {
    while (recent_.first() != nullptr && recent_.first()->number < number) {
        PostedReceive& receive = *recent_.first();
        Receives* alike = overtaken_.find_or_add(receive.posted);
        if (alike == nullptr) return;
        recent_.remove(receive);
        alike->push_back(receive);
        receive.state = PostedReceive::State::overtaken;
        if (has_wildcard(receive.posted)) ++overtaken_wildcards_;
    }
}

void ReceiveOrder::remove_overtaken(PostedReceive& receive) {
    Receives& alike = *overtaken_.find(receive.posted);
    alike.remove(receive);
    if (alike.first() == nullptr) overtaken_.erase(receive.posted);
    if (has_wildcard(receive.posted)) --overtaken_wildcards_;
}

PostedReceive* ReceiveOrder::oldest_accepting(const Envelope& envelope, std::uint64_t before) {
    PostedReceive* oldest = nullptr;
    const auto consider = [&](WorldRank peer, std::int32_t tag) {
        const Receives* alike = overtaken_.find({envelope.context, peer, tag});
        if (alike == nullptr || alike->first()->number >= before) return;
        oldest = alike->first();
        before = oldest->number;
    };
    consider(envelope.peer, envelope.tag);
    if (overtaken_wildcards_ == 0) return oldest;
    consider(any_source, envelope.tag);
    consider(envelope.peer, any_tag);
    consider(any_source, any_tag);
    return oldest;
}

// An earlier wildcard may have matched another envelope, for which yet earlier receives come first.
// Waiting for a clock lets other threads change the lists, so nothing is remembered across that.
bool ReceiveOrder::serve_others(std::uint64_t number, const Envelope& envelope, Expected expected,
                                Asker asker) {
    struct Goal {
        Envelope envelope;
        std::uint64_t before;
    };
    overtake_before(number);
    Goal goal{envelope, number};
    Vector<Goal> put_off;
    bool is_known = true;
    for (;;) {
        PostedReceive* earlier = oldest_accepting(goal.envelope, goal.before);
        if (earlier == nullptr) {
            if (put_off.empty()) return is_known;
            goal = put_off.pop_back();
            continue;
        }
        if (!earlier->is_certain()) asker.ask(*earlier, asker.context);
        if (!earlier->is_certain() && expected == Expected::maybe) return false;
        is_known = is_known && earlier->is_certain();
        const Envelope matched = earlier->matched;
        if (!earlier->is_certain() || matched.peer < 0) {
            remove(*earlier);
        } else if (oldest_accepting(matched, earlier->number) != nullptr) {
            if (!put_off.push_back(std::exchange(goal, {matched, earlier->number}))) return false;
        } else if (const auto found = inbox_.find(matched, Expected::maybe); found.message) {
            earlier->clock = inbox_.take(matched, found);
            remove(*earlier);
            if (earlier->clock != nullptr) hold(*earlier);
        } else if (expected == Expected::maybe || !inbox_.find(matched, expected).message) {
            return is_known;
        }
    }
}

}  // namespace peerscope::shim::critical
