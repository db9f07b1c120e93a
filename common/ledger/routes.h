// How a call finds its counters. A route remembers everything that was worked out the first time
// that one thread made one kind of call to one peer, so that the next time is a single lookup.
#pragma once

#include <atomic>

#include "common/base/vector.h"
#include "common/ledger/blocks.h"
#include "common/ledger/timer.h"

namespace peerscope {

struct RouteKey {
    const void* object;  // a communicator or a window; never null
    std::uint64_t call;  // whatever tells the caller's kinds of call apart
    std::int32_t peer;   // as the call names it

    // The key of the same route at rest. No call has the top bit, and no bucket depends on it.
    static constexpr std::uint64_t resting = std::uint64_t{1} << 63U;
    [[nodiscard]] RouteKey at_rest() const { return {object, call | resting, peer}; }
};

struct Route {
    // Null once the object has been freed, perhaps by another thread. Its address may come back as
    // a different object.
    std::atomic<const void*> object;
    std::uint64_t call;
    std::int32_t peer;
    CallWord word;  // for a blocking send: what it puts in the timer
    Route* next;
    Amount* amount;
    union {
        Sizes* sizes;   // for point-to-point messages
        void* payload;  // otherwise the caller's own
    };
    // For those who keep a route: they may count while this is their thread's recorder.
    std::atomic<const void*> recorder{this};

    // At rest it is found only by RouteKey::at_rest().
    void rest() {
        call |= RouteKey::resting;
        recorder.store(this, std::memory_order_relaxed);
    }
    void wake(const void* own_recorder) {
        call &= ~RouteKey::resting;
        recorder.store(own_recorder, std::memory_order_relaxed);
    }

    void count_message(Bytes bytes) const {
        amount->add({1, bytes});
        sizes->add(bytes);
    }
};

// The end of every chain. It matches no key, so the first probe needs no test for null.
inline Route no_route{};

// What a lookup needs of a table, small enough to keep in thread-local storage. Adding a route to
// the table outdates it.
struct RouteIndex {
    static constexpr std::uint64_t multiplier = 0x61c88647;  // 2^32 over the golden ratio squared
    static constexpr unsigned shift = 16;
    static constexpr Route* only_bucket = &no_route;

    Route* const* buckets = &only_bucket;
    std::size_t mask = 0;

    [[nodiscard]] std::size_t bucket_of(const RouteKey& key) const {
        const auto sum =
            static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(key.object) + key.call +
                                       static_cast<std::uint32_t>(key.peer));
        return (sum * multiplier >> shift) & mask;
    }

    // The newest route of the key's bucket, which is nearly always the one wanted.
    [[nodiscard]] Route* first_probe(const RouteKey& key) const { return buckets[bucket_of(key)]; }

    static bool matches(const Route& route, const RouteKey& key) {
        return route.object.load(std::memory_order_relaxed) == key.object &&
               route.call == key.call && route.peer == key.peer;
    }

    [[nodiscard]] Route* find(const RouteKey& key) const {
        for (Route* route = first_probe(key); route != &no_route; route = route->next) {
            if (matches(*route, key)) return route;
        }
        return nullptr;
    }
};

// One thread's routes. Only that thread adds or looks up.
class RouteTable {
public:
    RouteTable() = default;
    RouteTable(const RouteTable&) = delete;
    RouteTable& operator=(const RouteTable&) = delete;
    ~RouteTable();

    // Null if memory ran out. Deletes dropped routes now and then.
    Route* add(const RouteKey& key);

    [[nodiscard]] RouteIndex index() const {
        return buckets_.empty() ? RouteIndex{} : RouteIndex{buckets_.data(), buckets_.size() - 1};
    }

private:
    bool rebuild();
    void link(Route* route);

    Vector<Route*> buckets_;
    Vector<Route*> routes_;
};

}  // namespace peerscope
