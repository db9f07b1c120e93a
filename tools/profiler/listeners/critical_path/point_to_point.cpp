// Messages. A clock goes with each, and the receive that gets the message depends on it.
//
// A send that may block asks a question. A receiver that finds it when it posts is late, and
// answers before it posts, so the answer reaches the sender before the send completes.
#include "common/base/pool.h"
#include "tools/profiler/listeners/critical_path/followed_call.h"
#include "tools/profiler/listeners/critical_path/receive_order.h"

namespace peerscope::shim::critical {
namespace {

// Just under the smallest size at which Open MPI's transports wait for the receiver.
constexpr Bytes smallest_blocking_send = 4000;
constexpr int most_answers_for_a_wildcard = 8;
constexpr int most_questions_looked_at = 256;

static_assert(any_tag == MPI_ANY_TAG);

Immortal<ReceiveOrder> order{*inbox};

struct Send {
    Envelope to;  // its peer is no_rank if there is nothing to send
    bool is_synchronous;
    bool may_block;
    std::uint32_t question;

    PEERSCOPE_INLINE void describe(const Call& call, const Communicator& communicator) {
        const Routine base = call.info().base;
        to = {communicator.id, communicator.world_rank(call.outgoing.peer), call.outgoing.tag};
        is_synchronous = base == Routine::Ssend;
        may_block = is_synchronous || (call.outgoing.bytes >= smallest_blocking_send &&
                                       base != Routine::Bsend && base != Routine::Rsend);
        question = 0;
    }

    PEERSCOPE_INLINE void begin(const FollowedCall& followed) {
        if (to.peer == no_rank) return;
        if (PEERSCOPE_UNLIKELY(may_block)) question = inbox->new_question();
        followed.send(to, question);
    }

    PEERSCOPE_INLINE void finish(FollowedCall& followed) {
        if (PEERSCOPE_UNLIKELY(question != 0)) take_answer(followed);
    }

    void drop_question() {
        if (question != 0) std::free(inbox->close_question(std::exchange(question, 0), to.peer));
    }

    [[gnu::noinline]] void take_answer(FollowedCall& followed) {
        followed.call.is_delayed = true;
        KeptClock* answer = inbox->close_question(std::exchange(question, 0), to.peer);
        if (answer == nullptr) {
            if (is_synchronous) note(Gap::early_receiver);
            return;
        }
        // A standard send has waited, but an ideal network would have buffered it: that is no edge.
        const Path& posted = answer->message.path;
        is_synchronous ? followed.depend_on(posted) : followed.wait_for(posted);
        std::free(answer);
    }
};

PEERSCOPE_INLINE Envelope envelope_of(const Communicator& communicator, int source, int tag) {
    return {communicator.id,
            source == MPI_ANY_SOURCE ? any_source : communicator.world_rank(source), tag};
}

void ask_for_match(PostedReceive& receive, const void* call);

PEERSCOPE_INLINE bool serve_before(std::uint64_t number, const Envelope& from, Expected expected,
                                   const FollowedCall& followed) {
    return order->serve_before(number, from, expected, {ask_for_match, &followed.call});
}

void answer(const FollowedCall& followed, WorldRank peer, std::uint32_t question) {
    followed.send({answer_context, peer, static_cast<std::int32_t>(question)});
}

// If the message that a receive posted now would get has asked for that.
[[gnu::noinline]] void answer_for(const FollowedCall& followed, const Envelope& from) {
    if (inbox->find(from, Expected::maybe).message == nullptr) return;
    serve_before(order->next_number(), from, Expected::maybe, followed);
    const ClockMessage* next = inbox->find(from, Expected::maybe).message;
    if (next != nullptr && next->question != 0) answer(followed, from.peer, next->question);
}

// A wildcard answers every sender that it might match. A sender goes by the last answer.
[[gnu::noinline]] void answer_for_wildcard(const FollowedCall& followed, const Envelope& posted) {
    if (inbox->channel.has_remote_ranks()) inbox->collect_by_mpi();
    std::array<Envelope, most_answers_for_a_wildcard> senders;
    Envelope* end = senders.data();
    const KeptClock* each = inbox->first_question();
    for (int looked_at = 0; each != nullptr && looked_at < most_questions_looked_at &&
                            end != senders.data() + senders.size();
         ++looked_at, each = each->among_questions.next) {
        const Envelope from = each->envelope();
        const auto is_same = [&](const Envelope& other) {
            return other.peer == from.peer && other.tag == from.tag;
        };
        if (from.context == posted.context && (posted.tag == any_tag || posted.tag == from.tag) &&
            (posted.peer == any_source || posted.peer == from.peer) &&
            std::none_of(senders.data(), end, is_same)) {
            *end++ = from;
        }
    }
    std::for_each(senders.data(), end, [&](const Envelope& from) { answer_for(followed, from); });
}

// Just before a receive is posted.
PEERSCOPE_INLINE void answer_waiting_senders(const FollowedCall& followed, const Envelope& posted) {
    if (posted.peer == no_rank) return;
    inbox->channel.for_each_asker([](WorldRank peer) { inbox->collect(peer); });
    const bool may_be_asked = inbox->first_question() != nullptr;
    if (PEERSCOPE_UNLIKELY(posted.peer == any_source || posted.tag == any_tag)) {
        if (may_be_asked || inbox->channel.has_remote_ranks())
            answer_for_wildcard(followed, posted);
    } else if (may_be_asked || !inbox->channel.is_local(posted.peer)) {
        answer_for(followed, posted);
    }
}

// For a receive or probe with that number, whose message has arrived. False if the order is
// unknown.
PEERSCOPE_INLINE bool make_next(const FollowedCall& followed, std::uint64_t number,
                                const Envelope& from) {
    if (PEERSCOPE_LIKELY(!threads_call_mpi) || !has_several_threads) {
        return serve_before(number, from, Expected::sent, followed);
    }
    const bool is_known = serve_before(number, from, Expected::maybe, followed);
    order->take_back(from);
    return is_known;
}

template <typename Use>
PEERSCOPE_INLINE void receive_in_order(FollowedCall& followed, std::uint64_t number,
                                       const Envelope& from, Use use) {
    const bool is_known = make_next(followed, number, from);
    followed.receive(from, Expected::sent, use);
    if (PEERSCOPE_UNLIKELY(!is_known) && inbox->find(from, Expected::maybe).message != nullptr) {
        note(Gap::wildcard_order);
    }
}

PEERSCOPE_INLINE void depend_on_sender(FollowedCall& followed, std::uint64_t number,
                                       const Envelope& from) {
    receive_in_order(followed, number, from,
                     [&](const ClockMessage& message)
                         PEERSCOPE_INLINE_LAMBDA { followed.depend_on(message.path); });
}

class MessageOperation;
Pool<MessageOperation> operations;

class MessageOperation final : public Operation, public PostedReceive {
public:
    MessageOperation(const Request& request, const Send& send, const Envelope& wanted)
        : request_(request), send_(send) {
        posted = wanted;
        clock = nullptr;
        state = State::served;
    }

    PEERSCOPE_INLINE void post() {
        if (posted.peer == no_rank) return;
        is_receiving_ = true;
        matched = posted;
        may_be_cancelled = false;
        order->add(*this);
    }

    void begin(FollowedCall& followed) override {
        fail();
        send_.begin(followed);
        answer_waiting_senders(followed, posted);
        post();
    }

    void learn(const Status& status) override {
        if (!is_receiving_ || PEERSCOPE_LIKELY(is_certain())) return;
        if (matched.peer == any_source)
            matched.peer = request_.communicator->world_rank(status.source);
        if (matched.tag == any_tag) matched.tag = status.tag;
        if (std::exchange(may_be_cancelled, false) && status.cancelled != 0) {
            matched = {matched.context, no_rank, 0};
        }
    }

    void finish(FollowedCall& followed, const Status& status) override {
        if (is_receiving_) {
            if (PEERSCOPE_UNLIKELY(!is_certain())) learn(status);
            is_receiving_ = false;
            order->remove(*this);
            if (PEERSCOPE_UNLIKELY(clock != nullptr)) {
                use_served_clock(followed);
            } else if (PEERSCOPE_LIKELY(matched.peer != no_rank)) {
                depend_on_sender(followed, number, matched);
            }
        }
        send_.finish(followed);
    }

    void cancel() override { may_be_cancelled = is_receiving_; }

    void disown(FollowedCall& followed) override {
        if (is_receiving_) {
            if (!is_certain()) ask(followed.call);
            if (matched.peer != no_rank) note(Gap::freed_receive);
            order->remove(*this);
            if (clock == nullptr && is_certain() && matched.peer != no_rank) {
                serve_before(number, matched, Expected::maybe, followed);
                inbox->discard(matched);
            }
        }
        fail();
    }

    void fail() override {
        if (PEERSCOPE_UNLIKELY(std::exchange(is_receiving_, false))) {
            order->remove(*this);
            std::free(std::exchange(clock, nullptr));
        }
        send_.drop_question();
    }

    void abandon() override {
        fail();
        operations.destroy(this);
    }

    void ask(const Call& call) {
        MPI_Status status;
        if (ask_for_status(request_, call, status)) learn(status_in(status));
    }

private:
    [[gnu::noinline]] void use_served_clock(FollowedCall& followed) {
        KeptClock* served = std::exchange(clock, nullptr);
        if (matched.peer == no_rank) {
            note(Gap::cancelled_receive);
            return inbox->put_back(served);
        }
        followed.depend_on(served->message.path);
        std::free(served);
    }

    const Request& request_;
    Send send_;
    bool is_receiving_ = false;
};

void ask_for_match(PostedReceive& receive, const void* call) {
    static_cast<MessageOperation&>(receive).ask(*static_cast<const Call*>(call));
}

template <bool sends, bool receives, Form form>
struct Messages {
    const Communicator* communicator;
    Send send;
    Envelope posted;
    std::uint64_t number;

    PEERSCOPE_INLINE void before(FollowedCall& followed) {
        const Call& call = followed.call;
        communicator = followed.communicator();
        if (PEERSCOPE_UNLIKELY(communicator == nullptr)) return;
        send = {{0, no_rank, 0}, false, false, 0};
        posted = {0, no_rank, 0};
        if (sends) send.describe(call, *communicator);
        if (receives) posted = envelope_of(*communicator, call.incoming.peer, call.incoming.tag);
        if (form == Form::persistent) return;
        if (sends) send.begin(followed);
        if (receives) answer_waiting_senders(followed, posted);
        if (receives && form == Form::blocking && posted.peer >= 0)
            inbox->channel.watch(posted.peer);
        number = order->next_number();
    }

    PEERSCOPE_INLINE void after(FollowedCall& followed) {
        const Call& call = followed.call;
        if (PEERSCOPE_UNLIKELY(communicator == nullptr)) return note_unfollowed(call);
        if (PEERSCOPE_UNLIKELY(!took_place(call.error))) return send.drop_question();
        if (form == Form::blocking && receives && posted.peer != no_rank) {
            Envelope from = posted;
            if (from.peer == any_source) from.peer = communicator->world_rank(call.status->source);
            if (from.tag == any_tag) from.tag = call.status->tag;
            if (from.peer != no_rank) depend_on_sender(followed, number, from);
        }
        if (form == Form::persistent ||
            (form == Form::nonblocking &&
             ((sends && send.question != 0) || (receives && posted.peer != no_rank)))) {
            if (keep_for_request(call)) return;
        }
        if (sends) send.finish(followed);
    }

    PEERSCOPE_INLINE bool keep_for_request(const Call& call) {
        if (call.new_request == nullptr || is_shared_and_complete(call.new_handle)) return false;
        MessageOperation* operation = operations.create(*call.new_request, send, posted);
        if (operation == nullptr) return false;
        if (form == Form::nonblocking) operation->post();
        call.new_request->state = operation;
        return true;
    }
};

}  // namespace

template <>
constexpr bool may_wait<Messages<false, true, Form::nonblocking>> = false;

namespace {

struct Probing : NothingBefore {
    void after(FollowedCall& followed) {
        const Call& call = followed.call;
        if (!call.succeeded() || call.found_nothing) return;
        if (followed.communicator() == nullptr) return note_unfollowed(call);
        const Envelope from{call.communicator->id,
                            call.communicator->world_rank(call.status->source), call.status->tag};
        if (from.peer == no_rank) return;
        if (!call.info().has(Role::new_message)) {
            make_next(followed, order->next_number(), from);
            const ClockMessage* message = inbox->find(from, Expected::sent).message;
            followed.call.is_delayed = true;
            if (message != nullptr) followed.depend_on(message->path);
            return;
        }
        std::uint32_t question = 0;
        receive_in_order(followed, order->next_number(), from, [&](const ClockMessage& message) {
            followed.depend_on(message.path);
            question = message.question;
        });
        if (question != 0) answer(followed, from.peer, question);
    }
};

template <bool sends, bool receives>
Handler in_form(Form form) {
    if (form == Form::blocking) return follow<Messages<sends, receives, Form::blocking>>;
    return form == Form::nonblocking ? follow<Messages<sends, receives, Form::nonblocking>>
                                     : follow<Messages<sends, receives, Form::persistent>>;
}

}  // namespace

Handler point_to_point_handler(const RoutineInfo& routine) {
    switch (routine.family) {
        case Family::send:
            return in_form<true, false>(routine.form);
        case Family::receive:
            return routine.has(Role::source) ? in_form<false, true>(routine.form) : nullptr;
        case Family::send_receive:
            return in_form<true, true>(routine.form);
        case Family::probe:
            return follow_or_poll<Probing>(routine);
        default:
            return nullptr;
    }
}

ObservedPaths point_to_point_paths(Routine routine) {
    switch (routine) {
        case Routine::Send:
            return paths_of<Routine::Send, Follow<Messages<true, false, Form::blocking>>>();
        case Routine::Recv:
            return paths_of<Routine::Recv, Follow<Messages<false, true, Form::blocking>>>();
        case Routine::Isend:
            return paths_of<Routine::Isend, Follow<Messages<true, false, Form::nonblocking>>>();
        case Routine::Irecv:
            return paths_of<Routine::Irecv, Follow<Messages<false, true, Form::nonblocking>>>();
        default:
            return {};
    }
}

}  // namespace peerscope::shim::critical
