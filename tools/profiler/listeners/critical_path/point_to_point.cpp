// Messages. The n-th stamp of an envelope belongs to its n-th message, and receives match in the
// order of their posting, whatever the order in which the application completes them.
//
// A send that may block carries a ticket. A receiver that finds the ticket when it posts is late,
// and answers before it posts, so the answer reaches the sender before the send completes.
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/critical_path/operation.h"

namespace peerscope::shim::critical {
namespace {

// Just under the smallest size at which Open MPI's transports wait for the receiver.
constexpr Bytes smallest_blocking_send = 4000;
constexpr int most_answers_for_a_wildcard = 8;

bool is_certain(const Receiving& receiving) {
    return receiving.source != MPI_ANY_SOURCE && receiving.tag != MPI_ANY_TAG &&
           !receiving.may_be_cancelled;
}

bool accepts(Communicator& communicator, const Receiving& receiving, const Envelope& from) {
    return (receiving.tag == MPI_ANY_TAG || receiving.tag == from.tag) &&
           (receiving.source == MPI_ANY_SOURCE ||
            communicator.world_rank(receiving.source) == from.peer);
}

Envelope envelope_of(Communicator& communicator, int source, int tag) {
    return {communicator.context, communicator.world_rank(source), tag};
}

void ask_for_match(Operation& operation, const Visit& visit) {
    if (operation.request == nullptr) return;
    if (operation.user != nullptr && operation.user != &visit) return;
    int complete = 0;
    MPI_Status status{};
    PMPI_Request_get_status(operation.request, &complete, &status);
    if (complete != 0) learn_match(operation, status);
}

struct Place {
    std::size_t in_queue = 0;
    bool is_certain = true;
};

// Counts the stamps of `from` that belong to receives posted before `own`, or to any if it is null.
Place place_of(Communicator& communicator, const Operation* own, const Envelope& from,
               const Visit& visit) {
    Place place;
    for (Operation* each = communicator.first_receive; each != own; each = each->receiving.next) {
        const Receiving& earlier = each->receiving;
        if (!accepts(communicator, earlier, from)) continue;
        if (!is_certain(earlier)) ask_for_match(*each, visit);
        if (!is_certain(earlier)) {
            place.is_certain = false;
        } else if (accepts(communicator, earlier, from)) {
            ++place.in_queue;
        }
    }
    return place;
}

Ticket fetch(Communicator& communicator, const Operation* own, const Envelope& from, Visit& visit,
             Post::Then then) {
    const Place place = place_of(communicator, own, from, visit);
    if (!place.is_certain) {
        post().collect();
        if (post().peek(from, place.in_queue + 1) != nullptr) note(Gap::wildcard_order);
    }
    return post().fetch(from, visit.arrived, place.in_queue, then);
}

// A wildcard answers every sender that it might match. A sender goes by the last answer.
void answer_waiting_senders(Operation& operation, const Visit& visit) {
    post().collect();
    if (!post().holds_tickets()) return;
    Communicator& communicator = *operation.communicator;
    const Receiving& receiving = operation.receiving;
    int answers = 0;
    const auto answer = [&](const Envelope& from) {
        if (answers == most_answers_for_a_wildcard || from.context != communicator.context ||
            !accepts(communicator, receiving, from) || post().peek(from, 0) == nullptr) {
            return;
        }
        const Stamp* stamp =
            post().peek(from, place_of(communicator, &operation, from, visit).in_queue);
        if (stamp == nullptr || stamp->ticket == no_ticket) return;
        post().answer(from.peer, stamp->ticket, visit.departure());
        ++answers;
    };
    if (is_certain(receiving)) {
        answer(envelope_of(communicator, receiving.source, receiving.tag));
    } else {
        post().for_each_envelope(answer);
    }
}

void list(Operation& operation) {
    Communicator& communicator = *operation.communicator;
    Operation* last = std::exchange(communicator.last_receive, &operation);
    (last == nullptr ? communicator.first_receive : last->receiving.next) = &operation;
    operation.receiving.previous = last;
    operation.receiving.next = nullptr;
    operation.receiving.is_listed = true;
}

void unlist(Operation& operation) {
    Receiving& own = operation.receiving;
    if (!std::exchange(own.is_listed, false)) return;
    Communicator& comm = *operation.communicator;
    (own.previous == nullptr ? comm.first_receive : own.previous->receiving.next) = own.next;
    (own.next == nullptr ? comm.last_receive : own.next->receiving.previous) = own.previous;
}

void finish_sending(Sending& sending, Visit& visit) {
    if (sending.ticket == no_ticket) return;
    post().collect();
    const Path answer = post().redeem(std::exchange(sending.ticket, no_ticket));
    if (!sending.is_synchronous) {
        // It waited, but an ideal network would have buffered the message: that is no edge.
        visit.arrived.note_event(answer.when, answer.rank);
    } else if (answer.when == never) {
        note(Gap::early_receiver);
    } else {
        visit.arrived.merge(answer);
    }
}

}  // namespace

void describe_message(Operation& operation, const Call& call) {
    if (call.has(Role::destination)) {
        Sending& sending = operation.sending;
        const Routine base = call.info().base;
        sending.destination = operation.communicator->world_rank(call.integer(Role::destination));
        sending.tag = call.integer(Role::send_tag);
        sending.is_synchronous = base == Routine::Ssend;
        sending.may_block =
            sending.is_synchronous || (base != Routine::Bsend && base != Routine::Rsend &&
                                       call.send_bytes() >= smallest_blocking_send);
    }
    if (call.has(Role::source)) {
        operation.receiving.posted_source = call.integer(Role::source);
        operation.receiving.posted_tag = call.integer(Role::receive_tag);
    }
}

void begin_message(Operation& operation, const Visit& visit) {
    Sending& sending = operation.sending;
    if (sending.destination != nobody) {
        if (sending.may_block) sending.ticket = post().issue_ticket();
        post().send({operation.communicator->context, sending.destination, sending.tag},
                    visit.departure(), sending.ticket);
    }
    Receiving& receiving = operation.receiving;
    if (receiving.posted_source != MPI_PROC_NULL) {
        receiving.source = receiving.posted_source;
        receiving.tag = receiving.posted_tag;
        receiving.may_be_cancelled = false;
        list(operation);
        answer_waiting_senders(operation, visit);
    }
}

void learn_match(Operation& operation, const MPI_Status& status) {
    Receiving& receiving = operation.receiving;
    if (!receiving.is_listed) return;
    if (receiving.source == MPI_ANY_SOURCE) receiving.source = status.MPI_SOURCE;
    if (receiving.tag == MPI_ANY_TAG) receiving.tag = status.MPI_TAG;
    if (std::exchange(receiving.may_be_cancelled, false) && status._cancelled != 0) {
        receiving.source = MPI_PROC_NULL;
        receiving.tag = 0;
    }
}

void finish_message(Operation& operation, Visit& visit) {
    const Receiving& receiving = operation.receiving;
    if (receiving.is_listed) {
        Communicator& communicator = *operation.communicator;
        const Envelope from = envelope_of(communicator, receiving.source, receiving.tag);
        if (!is_certain(receiving)) {
            note(Gap::wildcard_order);
        } else if (from.peer != nobody) {
            fetch(communicator, &operation, from, visit, Post::Then::remove);
        }
        unlist(operation);
    }
    finish_sending(operation.sending, visit);
}

void disown_message(Operation& operation, const Visit& visit) {
    const Receiving& receiving = operation.receiving;
    if (receiving.is_listed) {
        if (!is_certain(receiving)) ask_for_match(operation, visit);
        if (receiving.source != MPI_PROC_NULL) note(Gap::freed_receive);
        Communicator& communicator = *operation.communicator;
        const Envelope from = envelope_of(communicator, receiving.source, receiving.tag);
        post().collect();
        if (is_certain(receiving) && from.peer != nobody) {
            post().discard(from, place_of(communicator, &operation, from, visit).in_queue);
        }
    }
    if (operation.sending.ticket != no_ticket) post().collect();
    abandon_message(operation);
}

void abandon_message(Operation& operation) {
    unlist(operation);
    const Ticket ticket = std::exchange(operation.sending.ticket, no_ticket);
    if (ticket != no_ticket) post().redeem(ticket);
}

void follow_probe(Communicator& communicator, const Call& call, Visit& visit) {
    const MPI_Status status = call.status();
    const Envelope from = envelope_of(communicator, status.MPI_SOURCE, status.MPI_TAG);
    if (from.peer == nobody) return;
    const bool matches = call.has(Role::new_message);
    const Ticket ticket =
        fetch(communicator, nullptr, from, visit, matches ? Post::Then::remove : Post::Then::keep);
    if (matches && ticket != no_ticket) post().answer(from.peer, ticket, visit.departure());
}

}  // namespace peerscope::shim::critical
