// Carries clocks between ranks, as stamps on one private communicator.
//
// A stamp is sent just before the application's own message and fetched once that has arrived, so
// it is normally there already. Sending never blocks. Fetching gives up after a while, and sooner
// each time, so that no fault here can hang the job.
#pragma once

#include "common/base/hash_map.h"
#include "common/base/mutex.h"
#include "tools/profiler/core/library.h"
#include "tools/profiler/listeners/critical_path/path.h"

namespace peerscope::shim::critical {

// Stamps of one envelope keep their order, as the application's messages do.
struct Envelope {
    std::uint64_t context;  // a communicator, a window, or one collective on either
    std::int32_t peer;      // in MPI_COMM_WORLD
    std::int32_t tag;
};

// Names a send that wants to know when its receive was posted.
using Ticket = std::uint64_t;
constexpr Ticket no_ticket = 0;

struct Stamp {
    std::uint64_t context;
    std::int64_t tag;
    Ticket ticket;
    Path path;  // last, because only its used part is sent
};

class Post {
public:
    // Guards the post, and all else that follows MPI calls. fetch() lets go of it while it waits.
    Mutex mutex;

    // Collective over MPI_COMM_WORLD, with the same answer everywhere. The post closes itself
    // inside MPI_Finalize.
    bool open();

    void send(const Envelope& to, const Path& path, Ticket ticket = no_ticket);

    // Takes in what has arrived, without waiting.
    void collect();

    // The stamp at this place in the envelope's queue, or null. Valid until the next call.
    const Stamp* peek(const Envelope& from, std::size_t place);

    // Waits until the envelope has a stamp, and merges the one at `place`, or else the last, into
    // `path`. Returns that stamp's ticket.
    enum class Then { remove, keep };
    Ticket fetch(const Envelope& from, Path& path, std::size_t place = 0, Then then = Then::remove);

    // Drops a stamp, now or when it comes.
    void discard(const Envelope& from, std::size_t place);

    Ticket issue_ticket();
    void answer(int peer, Ticket ticket, const Path& path);
    // The latest answer; its `when` is `never` if there was none.
    Path redeem(Ticket ticket);
    [[nodiscard]] bool holds_tickets() const { return queued_tickets_ > 0; }

    template <typename Visit>
    void for_each_envelope(Visit visit) {
        queues_.for_each([&](const Envelope& envelope, Queue& /*queue*/) { visit(envelope); });
    }

    // What to add to this process's clock to get the time that all ranks share.
    [[nodiscard]] Nanoseconds offset() const { return offset_; }
    [[nodiscard]] std::uint64_t stamps_sent() const { return sent_; }

    // Open MPI gives this one request to all operations that are complete from the start.
    [[nodiscard]] MPI_Request empty_request() const { return empty_request_; }

private:
    struct Letter {
        Letter* next;
        Stamp stamp;
    };

    struct Queue {
        Letter* first;
        Letter* last;
        std::size_t length;
        std::size_t to_drop;
    };

    void align_clock();
    void close();
    void reap_sends();
    bool collect_one();
    void file(Letter* letter, int source);
    void remove(const Envelope& from, std::size_t place);
    void drop_all();
    std::size_t length_of(const Envelope& from);
    bool await(const Envelope& from);

    MPI_Comm comm_ = nullptr;
    MPI_Request empty_request_ = nullptr;
    Nanoseconds offset_ = 0;
    Nanoseconds patience_ = 5'000'000'000;

    Vector<MPI_Request> sends_;
    Vector<Stamp*> send_buffers_;
    std::size_t reap_at_ = 0;
    std::uint64_t sent_ = 0;

    MPI_Request receive_ = nullptr;
    Letter* incoming_ = nullptr;  // set while receive_ is active
    HashMap<Envelope, Queue> queues_;
    std::size_t queued_ = 0;
    std::size_t queued_tickets_ = 0;

    Ticket last_ticket_ = no_ticket;
    HashMap<Ticket, Letter*> answers_;
};

Post& post();

}  // namespace peerscope::shim::critical
