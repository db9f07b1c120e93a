// The clock messages that have come to this rank, by envelope. The next one in the channel is
// nearly always the one that is wanted, and is then used where it lies. Needs the ModelLock.
//
// A clock is sent just before the application's own message and looked for once that has arrived,
// so it is normally there. One that is not may never have been sent, since a call can go round the
// shim. So all waiting in vain has one small allowance.
#pragma once

#include "common/base/hash_map.h"
#include "common/base/list.h"
#include "tools/profiler/listeners/critical_path/channel.h"

namespace peerscope::shim::critical {

// Clock messages of one envelope keep their order, as the application's do.
struct Envelope {
    std::uint64_t context;
    WorldRank peer;
    std::int32_t tag;

    bool operator==(const Envelope& other) const {
        return context == other.context && peer == other.peer && tag == other.tag;
    }
};

// A copy that holds only the shares in use. Give it back with free().
struct KeptClock {
    KeptClock* next;
    Link<KeptClock> among_questions;
    WorldRank source;
    ClockMessage message;

    [[nodiscard]] Envelope envelope() const { return {message.context, source, message.tag}; }
};

// What is known of a clock that has not come.
enum class Expected {
    maybe,     // it need not have been sent
    sent,      // it was sent before a message that has arrived, if at all
    soon,      // the peer will send it on entering the same call, if the shim sees that
    promised,  // the peer is in the same call, and has said that it will send it
};

// The context of an answer, which has the number of its question.
constexpr std::uint64_t answer_context = 0;

class Inbox {
    struct Queue;

public:
    Channel channel;

    // Valid until the next call.
    struct Found {
        const ClockMessage* message;  // null if there is none
        Queue* queue;                 // null if it is still in the channel
    };

    // The envelope's oldest. If one was expected and has not come, that is noted as a gap.
    PEERSCOPE_INLINE Found find(const Envelope& from, Expected expected) {
        if (PEERSCOPE_LIKELY(queues_.size() == 0)) {
            const Channel::Arrival next = channel.front(from.peer);
            if (PEERSCOPE_LIKELY(next.message != nullptr && is_from(next, from))) {
                return {next.message, nullptr};
            }
            if (next.message == nullptr && expected == Expected::maybe) return {};
        }
        return search(from, expected);
    }

    PEERSCOPE_INLINE void remove(const Envelope& from, const Found& found) {
        if (PEERSCOPE_LIKELY(found.queue == nullptr))
            return channel.pop({found.message, from.peer});
        std::free(unqueue(from, *found.queue));
    }

    // Removes it and hands it over. Null if memory ran out.
    KeptClock* take(const Envelope& from, const Found& found);
    void put_back(KeptClock* kept);

    // Drops the envelope's oldest, now or when it comes.
    void discard(const Envelope& from);

    // Takes in what has come from a peer, or by MPI.
    void collect(WorldRank peer);
    void collect_by_mpi();

    // The kept messages whose senders wait to hear of a receive, oldest first.
    [[nodiscard]] const KeptClock* first_question() const { return questions_.first(); }

    // A number for ClockMessage::question, or 0 if memory ran out.
    std::uint32_t new_question();
    // Ends the question. Its latest answer, to be freed; or null.
    KeptClock* close_question(std::uint32_t question, WorldRank peer);

    // This many more may be kept, since receives are posted for them.
    std::size_t posted_receives = 0;

    // For waiting in vain. It grows by a thousandth of the time that passes.
    Nanoseconds allowance = 500'000'000;

private:
    struct Queue {
        KeptClock* first;
        KeptClock* last;
        std::size_t to_drop;  // of those that come next
    };

    PEERSCOPE_INLINE static bool is_from(const Channel::Arrival& arrival, const Envelope& from) {
        return arrival.message->context == from.context && arrival.message->tag == from.tag &&
               arrival.source == from.peer;
    }

    Found search(const Envelope& from, Expected expected);
    Found look(const Envelope& from);
    bool keep(const Channel::Arrival& arrival);
    KeptClock* unqueue(const Envelope& from, Queue& queue);
    Queue* queue_with_room(const Envelope& from);

    HashMap<Envelope, Queue> queues_;  // only those that hold or await something
    std::size_t kept_ = 0;
    List<KeptClock, &KeptClock::among_questions> questions_;
    Nanoseconds allowed_since_ = 0;
    Nanoseconds allowance_for_promises_ = 10'000'000'000;

    std::uint32_t last_question_ = 0;
    HashMap<std::uint32_t, KeptClock*> answers_;
};

}  // namespace peerscope::shim::critical
