// Carries clock messages between ranks, in order for each pair. Sending never blocks.
//
// Ranks that read one clock share memory, with a ring for each pair. The others, and a sender whose
// ring is full, use the shim's own communicator. All of this needs the ModelLock.
#pragma once

#include "common/base/vector.h"
#include "common/ledger/counters.h"
#include "tools/profiler/intercept/library.h"
#include "tools/profiler/listeners/critical_path/ring.h"

namespace peerscope::shim::critical {

class Channel {
public:
    // Collective, after start_clock_sync(), and all ranks get the same answer.
    bool open();
    // Collective.
    void close();

    // build(message) fills in all but the sequence.
    template <typename Build>
    PEERSCOPE_INLINE void send(WorldRank peer, Build build) {
        ++sent_;
        LocalPeer* local = local_[peer];
        ClockMessage* slot = local == nullptr ? nullptr : local->to.reserve();
        ClockMessage& message = slot != nullptr ? *slot : outgoing_;
        build(message);
        const bool asks = message.question != 0;
        slot != nullptr ? local->to.commit(message) : send_by_mpi(peer);
        if (PEERSCOPE_UNLIKELY(asks) && local != nullptr) {
            __atomic_fetch_or(local->bell, own_bit_, __ATOMIC_RELEASE);
        }
    }

    struct Arrival {
        const ClockMessage* message;  // null if there is none
        WorldRank source;
    };

    // The peer's oldest message that has arrived, or one of another rank's that is in its way.
    PEERSCOPE_INLINE Arrival front(WorldRank peer) {
        if (LocalPeer* local = local_[peer]) {
            if (const ClockMessage* message = local->from.front()) return {message, peer};
            if (!local->from.awaits_diverted()) return {};
        }
        return front_by_mpi();
    }

    // The same for no peer in particular, but not from shared memory. MPI makes progress.
    Arrival front_by_mpi();

    PEERSCOPE_INLINE void pop(const Arrival& arrival) {
        arrival.message != &incoming_ ? local_[arrival.source]->from.pop() : pop_by_mpi();
    }

    // While MPI polls for the peer's message, this fetches its clock. Afterwards, that would take
    // as long as the message did.
    PEERSCOPE_INLINE void watch(WorldRank peer) {
        if (const LocalPeer* local = local_[peer]) {
            watched_.store(local->from.slot(), std::memory_order_relaxed);
        }
    }

    [[nodiscard]] bool is_local(WorldRank peer) const { return local_[peer] != nullptr; }
    [[nodiscard]] bool has_remote_ranks() const { return peers_.size() < local_.size(); }

    // Whether front() may yet lack a message that the peer has sent.
    [[nodiscard]] bool may_be_in_flight(WorldRank peer) const {
        return !is_local(peer) || local_[peer]->from.awaits_diverted();
    }

    // Calls visit(rank) for each local peer that has sent a question since the last time.
    template <typename Visit>
    PEERSCOPE_INLINE void for_each_asker(Visit visit) {
        for (std::size_t word = 0; word < bell_words_; ++word) {
            if (PEERSCOPE_LIKELY(__atomic_load_n(bell_ + word, __ATOMIC_RELAXED) == 0)) continue;
            std::uint64_t bits = __atomic_exchange_n(bell_ + word, 0, __ATOMIC_ACQUIRE);
            for (; bits != 0; bits &= bits - 1)
                visit(peers_[64 * word + __builtin_ctzll(bits)].rank);
        }
    }

    [[nodiscard]] std::uint64_t sent() const { return sent_; }

private:
    struct LocalPeer {
        WorldRank rank;
        Ring to;
        Ring from;
        std::uint64_t* bell;  // the word of its bell that has this rank's bit
    };

    void share_memory();
    void send_by_mpi(WorldRank peer);
    void pop_by_mpi();
    void reap_sends();

    static inline std::atomic<const ClockMessage*> watched_{nullptr};

    Vector<LocalPeer*> local_;  // by world rank; null for the others
    Vector<LocalPeer> peers_;
    std::uint64_t* bell_ = nullptr;  // a bit for each of peers_
    std::size_t bell_words_ = 0;
    std::uint64_t own_bit_ = 0;
    std::uint64_t sent_ = 0;

    MPI_Comm comm_ = nullptr;
    Vector<MPI_Request> sends_;
    Vector<ClockMessage*> send_buffers_;
    std::size_t reap_at_ = 0;
    ClockMessage* spare_buffer_ = nullptr;
    ClockMessage outgoing_{};

    MPI_Request receive_ = nullptr;  // persistent; active unless incoming_ holds a message
    WorldRank incoming_source_ = -1;
    ClockMessage incoming_{};
};

}  // namespace peerscope::shim::critical
