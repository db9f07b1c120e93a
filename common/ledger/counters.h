// The counters, and the words that say what a count is about.
//
// Every counter has one writer at a time and any number of readers, so counting needs neither a
// lock nor a locked instruction.
#pragma once

#include <array>
#include <cstdint>

#include "spec/generated/stored.h"

#if defined(__SANITIZE_THREAD__)
#define PEERSCOPE_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PEERSCOPE_THREAD_SANITIZER
#endif
#endif

namespace peerscope {

using Bytes = std::uint64_t;
using WorldRank = std::int32_t;

constexpr bool unlikely(bool condition) {
    return __builtin_expect(static_cast<long>(condition), 0) != 0;
}

// A world rank, or one of the values below.
using Peer = std::int32_t;
constexpr Peer every_peer = -1;
constexpr Peer later_ranks = -2;
constexpr Peer nobody = -3;
constexpr Peer other_job = -16;  // minus the process's rank in the communicator

constexpr bool stands_for_many(Peer peer) { return peer < 0 && peer > other_job; }

enum class Kind : std::uint16_t {
    user = static_cast<std::uint16_t>(stored::TrafficKind::user),
    internal = static_cast<std::uint16_t>(stored::TrafficKind::internal),
    one_to_all = static_cast<std::uint16_t>(stored::TrafficKind::one_to_all),
    all_to_one = static_cast<std::uint16_t>(stored::TrafficKind::all_to_one),
    all_to_all = static_cast<std::uint16_t>(stored::TrafficKind::all_to_all),
    rma_sent = static_cast<std::uint16_t>(stored::TrafficKind::rma_sent),
    rma_fetched = static_cast<std::uint16_t>(stored::TrafficKind::rma_fetched),
    rma_get,         // live only: each is an empty rma_sent and an rma_fetched, counted in one step
    user_sizes,      // snapshots only: one bucket of a histogram
    internal_sizes,  // likewise
    uncounted,
};

// The call that caused a message: an index into the ledger's names.
using Cause = std::uint16_t;
constexpr Cause no_cause = 0;

struct Subject {
    Kind kind;
    Cause cause;  // for the two kinds of sizes, the bucket
    Peer peer;
};

inline void add_to(std::uint64_t& counter, std::uint64_t amount) {
#if defined(__x86_64__) && !defined(PEERSCOPE_THREAD_SANITIZER)
    // What the other branch means, in one instruction; compilers make three of that.
    asm("addq %1, %0" : "+m"(counter) : "er"(amount));
#else
    __atomic_store_n(&counter, __atomic_load_n(&counter, __ATOMIC_RELAXED) + amount,
                     __ATOMIC_RELAXED);
#endif
}

inline std::uint64_t read_counter(const std::uint64_t& counter) {
    return __atomic_load_n(&counter, __ATOMIC_RELAXED);
}

struct Amount {
    std::uint64_t messages;
    Bytes bytes;

    void add(Amount more) {
        add_to(messages, more.messages);
        add_to(bytes, more.bytes);
    }
    [[nodiscard]] Amount read() const { return {read_counter(messages), read_counter(bytes)}; }
    [[nodiscard]] Amount since(Amount before) const {
        return {messages - before.messages, bytes - before.bytes};
    }
    [[nodiscard]] bool empty() const { return messages == 0 && bytes == 0; }
};

// 0 for an empty message, k+1 for 2^k <= bytes < 2^(k+1). No message has 2^63 bytes.
inline std::uint64_t bucket_of(Bytes bytes) {
    return 63U - static_cast<unsigned>(__builtin_clzll(2 * bytes + 1));
}

struct Sizes {
    std::array<std::uint64_t, 64> messages;

    void add(Bytes bytes) { add_to(messages[bucket_of(bytes)], 1); }
};

// A histogram in a .prof file or a pvar has this many buckets, of which the last two stay empty.
constexpr std::size_t published_buckets = 66;

}  // namespace peerscope
