// The open requests by handle. Not thread-safe.
//
// MPI may hand out a handle again while the call that completed it is still on its way back to the
// shim, in another thread. So a handle may have several entries, which their numbers tell apart.
#pragma once

#include "common/base/vector.h"
#include "tools/profiler/mpi/call.h"

namespace peerscope::shim {

// What a listener keeps about a request. No function is pure, which would need the C++ runtime.
// Those that are always overridden are cold instead, or GCC would test for them before each call.
class RequestState {
public:
    // The request is gone, or its handle can no longer be trusted. This comes with the ModelLock.
    [[gnu::cold]] virtual void abandon() {}

protected:
    ~RequestState() = default;
};

struct Request {
    Word key;              // its handle, as a rule
    std::uint64_t number;  // in the order of opening, from 1
    Request* next;         // in its bucket, where the newest comes first

    Communicator* communicator;  // held; null if it has none
    RequestState* state;
    Message message;  // the outgoing one, or else the incoming; `bytes` is the call's volume
    Routine routine;  // that made it
    bool is_persistent;
    bool is_active;
};

class RequestTable {
public:
    [[nodiscard]] std::uint64_t opened() const { return opened_; }

    // False if memory ran out. The other functions need it to have been true once.
    PEERSCOPE_INLINE bool has_room() { return PEERSCOPE_LIKELY(size_ < buckets_.size()) || grow(); }

    // Gives it its number.
    PEERSCOPE_INLINE void add(Request& request) {
        request.number = ++opened_;
        request.next = std::exchange(bucket_of(request.key), &request);
        ++size_;
    }

    // The newest with this key among the first `opened` requests, or null.
    PEERSCOPE_INLINE Request* find(Word key, std::uint64_t opened) {
        Request* each = bucket_of(key);
        while (each != nullptr && (each->key != key || each->number > opened)) each = each->next;
        return each;
    }

    PEERSCOPE_INLINE void remove(const Request& request) {
        Request** link = &bucket_of(request.key);
        while (*link != &request) link = &(*link)->next;
        *link = request.next;
        --size_;
    }

private:
    PEERSCOPE_INLINE Request*& bucket_of(Word key) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        return buckets_[key * golden_ratio >> shift_];
    }

    [[gnu::noinline]] bool grow() {
        Vector<Request*> old;
        if (!old.resize(std::max(4 * buckets_.size(), std::size_t{256}))) return false;
        std::swap(old, buckets_);
        shift_ = 1 + __builtin_clzll(buckets_.size());
        for (Request* each : old) {
            while (each != nullptr) {
                Request** last = &bucket_of(each->key);
                while (*last != nullptr) last = &(*last)->next;
                *last = each;
                each = std::exchange(each->next, nullptr);
            }
        }
        return true;
    }

    Vector<Request*> buckets_;
    unsigned shift_ = 0;
    std::size_t size_ = 0;
    std::uint64_t opened_ = 0;
};

}  // namespace peerscope::shim
