#include "tools/profiler/listeners/critical_path/inbox.h"

#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/mpi/model_lock.h"

namespace peerscope::shim::critical {
namespace {

// This bounds the memory at about 60 MB.
constexpr std::size_t most_kept = 100'000;
constexpr std::size_t most_collected_ahead = 4096;

KeptClock* copy_of(const Channel::Arrival& arrival) {
    const std::size_t size = arrival.message->size();
    auto* kept = static_cast<KeptClock*>(checked(std::malloc(offsetof(KeptClock, message) + size)));
    if (kept == nullptr) return nullptr;
    kept->next = nullptr;
    kept->source = arrival.source;
    std::memcpy(static_cast<void*>(&kept->message), arrival.message, size);
    return kept;
}

}  // namespace

Inbox::Queue* Inbox::queue_with_room(const Envelope& from) {
    if (std::max(kept_, queues_.size()) >= most_kept + posted_receives) {
        queues_.for_each([](const Envelope& /*from*/, Queue& queue) {
            while (queue.first != nullptr) std::free(std::exchange(queue.first, queue.first->next));
        });
        queues_ = {};
        questions_ = {};
        kept_ = 0;
        allowance = 0;
        note(Gap::lost_clock);
    }
    return queues_.find_or_add(from);
}

// False if there was nothing.
bool Inbox::keep(const Channel::Arrival& arrival) {
    if (arrival.message == nullptr) return false;
    KeptClock* kept = copy_of(arrival);
    channel.pop(arrival);
    if (kept == nullptr) return true;
    if (kept->message.context == answer_context) {
        KeptClock** answer = answers_.find(static_cast<std::uint32_t>(kept->message.tag));
        std::free(answer == nullptr ? kept : std::exchange(*answer, kept));
        return true;
    }
    Queue* queue = queue_with_room(kept->envelope());
    if (queue == nullptr || queue->to_drop > 0) {
        if (queue != nullptr && --queue->to_drop == 0 && queue->first == nullptr) {
            queues_.erase(kept->envelope());
        }
        std::free(kept);
        return true;
    }
    (queue->first == nullptr ? queue->first : queue->last->next) = kept;
    queue->last = kept;
    ++kept_;
    if (kept->message.question != 0) questions_.push_back(*kept);
    return true;
}

KeptClock* Inbox::unqueue(const Envelope& from, Queue& queue) {
    KeptClock* kept = std::exchange(queue.first, queue.first->next);
    if (queue.first == nullptr && queue.to_drop == 0) queues_.erase(from);
    --kept_;
    if (kept->message.question != 0) questions_.remove(*kept);
    return kept;
}

Inbox::Found Inbox::look(const Envelope& from) {
    Queue* queue = queues_.find(from);
    if (queue != nullptr && queue->first != nullptr) return {&queue->first->message, queue};
    for (bool drops = queue != nullptr;; drops = drops && queues_.find(from) != nullptr) {
        const Channel::Arrival next = channel.front(from.peer);
        if (next.message != nullptr && !drops && is_from(next, from))
            return {next.message, nullptr};
        if (!keep(next)) return {};
    }
}

Inbox::Found Inbox::search(const Envelope& from, Expected expected) {
    Found found = look(from);
    if (found.message != nullptr || expected == Expected::maybe) return found;
    // In shared memory, a clock that is not there by now has not been sent.
    if (expected != Expected::sent || channel.may_be_in_flight(from.peer)) {
        const Nanoseconds began = monotonic_clock();
        if (allowed_since_ != 0) allowance += (began - allowed_since_) / 1000;
        allowed_since_ = began;
        Nanoseconds& left = expected == Expected::promised ? allowance_for_promises_ : allowance;
        const Nanoseconds patience = std::min<Nanoseconds>(left / 2, 5'000'000'000);
        while (monotonic_clock() - began < patience) {
            // The peer may need this rank to make progress, or another of its threads to send.
            if (!keep(channel.front_by_mpi())) ModelLock::yield();
            if ((found = look(from)).message != nullptr) return found;
        }
        left -= patience;
    }
    note(Gap::lost_clock);
    return {};
}

KeptClock* Inbox::take(const Envelope& from, const Found& found) {
    if (found.queue != nullptr) return unqueue(from, *found.queue);
    KeptClock* kept = copy_of({found.message, from.peer});
    channel.pop({found.message, from.peer});
    return kept;
}

void Inbox::put_back(KeptClock* kept) {
    Queue* queue = queue_with_room(kept->envelope());
    if (queue == nullptr) return std::free(kept);
    if (queue->first == nullptr) queue->last = kept;
    kept->next = std::exchange(queue->first, kept);
    ++kept_;
    if (kept->message.question != 0) questions_.push_back(*kept);
}

void Inbox::discard(const Envelope& from) {
    const Found found = look(from);
    if (found.message != nullptr) return remove(from, found);
    if (Queue* queue = queue_with_room(from)) ++queue->to_drop;
}

void Inbox::collect(WorldRank peer) {
    for (std::size_t count = 0; count < most_collected_ahead && keep(channel.front(peer));) ++count;
}

void Inbox::collect_by_mpi() {
    for (std::size_t count = kept_; count < most_collected_ahead && keep(channel.front_by_mpi());) {
        ++count;
    }
}

std::uint32_t Inbox::new_question() {
    last_question_ = std::max(last_question_ + 1, 1U);
    return answers_.set(last_question_, nullptr) ? last_question_ : 0;
}

KeptClock* Inbox::close_question(std::uint32_t question, WorldRank peer) {
    collect(peer);
    KeptClock** answer = answers_.find(question);
    KeptClock* latest = answer == nullptr ? nullptr : *answer;
    answers_.erase(question);
    return latest;
}

}  // namespace peerscope::shim::critical
