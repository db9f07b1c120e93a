#include "tools/profiler/listeners/critical_path/post.h"

#include <unistd.h>

#include "common/base/immortal.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/listeners/critical_path/gaps.h"

namespace peerscope::shim::critical {
namespace {

constexpr int stamp_tag = 0;
constexpr int clock_tag = 1;
constexpr std::uint64_t answer_context = 0;

// Stamps that may be held on either side, which bounds the memory at about 60 MB each.
constexpr std::size_t most_held = 100'000;
constexpr std::size_t most_collected_ahead = 4096;

Immortal<Post> the_post;

}  // namespace

Post& post() { return *the_post; }

bool Post::open() {
    comm_ = private_copy_of(MPI_COMM_WORLD);
    if (comm_ == MPI_COMM_NULL) return false;
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Irecv(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, stamp_tag, comm_, &request);
    empty_request_ = request;
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
    align_clock();

    // MPI_Finalize deletes the oldest attribute of MPI_COMM_SELF last. Waiting for other ranks any
    // earlier could block a message that the application sends from such a callback.
    const auto at_finalize = [](MPI_Comm, int, void* self, void*) {
        static_cast<Post*>(self)->close();
        return MPI_SUCCESS;
    };
    const auto never_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) {
        *copied = 0;
        return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(never_copy, at_finalize, &key, nullptr);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, this);
    PMPI_Comm_free_keyval(&key);
    // For a blocking barrier, coll/han would make further communicators, and those are not private.
    PMPI_Ibarrier(comm_, &request);
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
    return true;
}

// Down a binomial tree, each rank asks its parent for the time and trusts the quickest answer.
void Post::align_clock() {
    constexpr int questions = 6;
    const int rank = job().rank;
    for (std::int64_t stride = 1; stride < job().ranks; stride *= 2) {
        const bool serves = rank < stride && rank + stride < job().ranks;
        const bool asks = rank >= stride && rank < 2 * stride;
        const auto peer = static_cast<int>(serves ? rank + stride : rank - stride);
        Nanoseconds quickest = std::numeric_limits<Nanoseconds>::max();
        for (int question = 0; question < questions && (serves || asks); ++question) {
            const Nanoseconds asked = monotonic_clock();
            Nanoseconds told = 0;
            if (asks) PMPI_Send(&told, 1, MPI_INT64_T, peer, clock_tag, comm_);
            PMPI_Recv(&told, 1, MPI_INT64_T, peer, clock_tag, comm_, MPI_STATUS_IGNORE);
            const Nanoseconds heard = monotonic_clock();
            if (serves) {
                told = heard + offset_;
                PMPI_Send(&told, 1, MPI_INT64_T, peer, clock_tag, comm_);
            } else if (heard - asked < quickest) {
                quickest = heard - asked;
                // On one host the true offset is 0, which no estimate would hit.
                offset_ = asked <= told && told <= heard ? 0 : told - asked - quickest / 2;
            }
        }
    }
}

// Some networks complain of messages that nobody received.
void Post::close() {
    // Asleep, as in MPI_Finalize itself: the last rank may want the processors.
    MPI_Request barrier = MPI_REQUEST_NULL;
    int all_here = 0;
    PMPI_Ibarrier(comm_, &barrier);
    while (PMPI_Test(&barrier, &all_here, MPI_STATUS_IGNORE) == MPI_SUCCESS && all_here == 0) {
        if (!collect_one()) usleep(100);
    }
    while (collect_one()) {
    }
    if (incoming_ != nullptr) {
        PMPI_Cancel(&receive_);
        PMPI_Request_free(&receive_);
    }
    for (MPI_Request& request : sends_) PMPI_Request_free(&request);
    PMPI_Comm_free(&comm_);
}

void Post::send(const Envelope& to, const Path& path, Ticket ticket) {
    if (sends_.size() >= reap_at_) reap_sends();
    const bool has_room = sends_.size() < most_held && sends_.reserve(sends_.size() + 1) &&
                          send_buffers_.reserve(sends_.size() + 1);
    Stamp* stamp = has_room ? create<Stamp>(to.context, to.tag, ticket, path) : nullptr;
    if (stamp == nullptr) return note(Gap::lost_clock);
    stamp->path.when += offset_;
    const auto size = static_cast<int>(sizeof(Stamp) - path.unused_bytes());
    MPI_Request request = empty_request_;
    const int error = PMPI_Isend(stamp, size, MPI_BYTE, to.peer, stamp_tag, comm_, &request);
    ++sent_;
    if (error != MPI_SUCCESS || request == empty_request_) return destroy(stamp);
    sends_.push_back(request);
    send_buffers_.push_back(stamp);
}

void Post::reap_sends() {
    Vector<int> indices;
    int count = 0;
    if (!sends_.empty() && indices.resize(sends_.size())) {
        PMPI_Testsome(static_cast<int>(sends_.size()), sends_.data(), &count, indices.data(),
                      MPI_STATUSES_IGNORE);
    }
    for (std::size_t at = 0; at < sends_.size(); ++at) {
        if (sends_[at] == MPI_REQUEST_NULL) destroy(std::exchange(send_buffers_[at], nullptr));
    }
    sends_.erase_if([](MPI_Request request) { return request == MPI_REQUEST_NULL; });
    send_buffers_.erase_if([](const Stamp* stamp) { return stamp == nullptr; });
    reap_at_ = 2 * sends_.size() + 16;
}

bool Post::collect_one() {
    if (incoming_ == nullptr) {
        incoming_ = create<Letter>();
        if (incoming_ == nullptr) return false;
        if (PMPI_Irecv(&incoming_->stamp, sizeof(Stamp), MPI_BYTE, MPI_ANY_SOURCE, stamp_tag, comm_,
                       &receive_) != MPI_SUCCESS) {
            destroy(std::exchange(incoming_, nullptr));
            return false;
        }
    }
    int arrived = 0;
    MPI_Status status;
    if (PMPI_Test(&receive_, &arrived, &status) != MPI_SUCCESS || arrived == 0) return false;
    file(std::exchange(incoming_, nullptr), status.MPI_SOURCE);
    return true;
}

void Post::collect() {
    for (std::size_t count = queued_; count < most_collected_ahead && collect_one(); ++count) {
    }
}

void Post::file(Letter* letter, int source) {
    Stamp& stamp = letter->stamp;
    // A stamp from the future shows that this host's clock has fallen behind.
    offset_ = std::max(offset_, stamp.path.when - monotonic_clock());
    stamp.path.when -= offset_;

    if (stamp.context == answer_context) {
        Letter** answer = answers_.find(stamp.ticket);
        return destroy(answer == nullptr ? letter : std::exchange(*answer, letter));
    }
    if (queued_ >= most_held || queues_.size() >= most_held) drop_all();
    const Envelope from{stamp.context, source, static_cast<std::int32_t>(stamp.tag)};
    Queue* queue = queues_.find_or_add(from);
    if (queue == nullptr || queue->to_drop > 0) {
        if (queue != nullptr && --queue->to_drop == 0 && queue->length == 0) queues_.erase(from);
        return destroy(letter);
    }
    (queue->length++ == 0 ? queue->first : queue->last->next) = letter;
    queue->last = letter;
    ++queued_;
    if (stamp.ticket != no_ticket) ++queued_tickets_;
}

void Post::drop_all() {
    queues_.for_each([](const Envelope& /*from*/, Queue& queue) {
        while (queue.first != nullptr) destroy(std::exchange(queue.first, queue.first->next));
    });
    queues_ = {};
    queued_ = queued_tickets_ = 0;
    patience_ = 0;
    note(Gap::lost_clock);
}

std::size_t Post::length_of(const Envelope& from) {
    const Queue* queue = queues_.find(from);
    return queue == nullptr ? 0 : queue->length;
}

const Stamp* Post::peek(const Envelope& from, std::size_t place) {
    const Queue* queue = queues_.find(from);
    if (queue == nullptr || place >= queue->length) return nullptr;
    const Letter* letter = queue->first;
    while (place-- > 0) letter = letter->next;
    return &letter->stamp;
}

void Post::remove(const Envelope& from, std::size_t place) {
    Queue& queue = *queues_.find(from);
    Letter* previous = nullptr;
    Letter** link = &queue.first;
    for (; place > 0; --place) {
        previous = *link;
        link = &previous->next;
    }
    Letter* letter = std::exchange(*link, (*link)->next);
    if (letter == queue.last) queue.last = previous;
    --queued_;
    if (letter->stamp.ticket != no_ticket) --queued_tickets_;
    destroy(letter);
    if (--queue.length == 0 && queue.to_drop == 0) queues_.erase(from);
}

bool Post::await(const Envelope& from) {
    const Nanoseconds began = monotonic_clock();
    while (length_of(from) == 0) {
        if (collect_one()) continue;
        if (monotonic_clock() - began >= patience_) {
            patience_ /= 2;
            return false;
        }
        // The stamp may depend on what another thread has yet to send.
        mutex.unlock();
        sched_yield();
        mutex.lock();
    }
    return true;
}

Ticket Post::fetch(const Envelope& from, Path& path, std::size_t place, Then then) {
    while (length_of(from) <= place && collect_one()) {
    }
    if (length_of(from) == 0 && !await(from)) {
        note(Gap::lost_clock);
        if (then == Then::remove) discard(from, 0);
        return no_ticket;
    }
    place = std::min(place, length_of(from) - 1);
    const Stamp* stamp = peek(from, place);
    if (stamp == nullptr) return no_ticket;
    const Ticket ticket = stamp->ticket;
    path.merge(stamp->path);
    if (then == Then::remove) remove(from, place);
    return ticket;
}

void Post::discard(const Envelope& from, std::size_t place) {
    if (place < length_of(from)) return remove(from, place);
    if (queues_.size() >= most_held) drop_all();
    if (Queue* queue = queues_.find_or_add(from)) ++queue->to_drop;
}

Ticket Post::issue_ticket() {
    return answers_.set(++last_ticket_, nullptr) ? last_ticket_ : no_ticket;
}

void Post::answer(int peer, Ticket ticket, const Path& path) {
    send({answer_context, peer, 0}, path, ticket);
}

Path Post::redeem(Ticket ticket) {
    Path path;
    if (Letter** answer = answers_.find(ticket)) {
        if (*answer != nullptr) path = (*answer)->stamp.path;
        destroy(*answer);
        answers_.erase(ticket);
    }
    return path;
}

}  // namespace peerscope::shim::critical
