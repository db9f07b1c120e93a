// What is known of the code at a return address: whose it is, and how large its frame.
// Any thread may ask, and only the first to ask about an address takes a lock.
#pragma once

#include "ompi/frame_rule.h"
#include "ompi/thread.h"

namespace peerscope {

// What an MPI routine is for, as far as that decides whose a message is.
enum class Purpose : std::uint8_t { none, send, wait, constructor, window, file, other };

struct Code {
    enum Trait : std::uint8_t {
        outside = 1,       // the application's, or a tool's
        binding = 2,       // an MPI routine itself
        progress = 4,      // the progress engine
        construction = 8,  // it waits for a new communicator
        no_rule = 16,
        own = 32,  // of these components
    };

    Site address;
    const Code* next;  // in its bucket
    FrameRule rule;
    std::uint8_t traits;
    Purpose purpose;  // these two are a binding's
    Cause routine;

    [[nodiscard]] bool is(unsigned any_of) const { return (traits & any_of) != 0; }
};

// Starts afresh, since Open MPI unloads components when it ends. No other thread may be asking.
void start_identifying_code();

namespace known_code {
constexpr std::size_t bucket_count = 1024;
inline std::array<std::atomic<const Code*>, bucket_count> buckets;  // never null once started
inline std::atomic<const Code*>& bucket_of(Site address) { return buckets[address % bucket_count]; }
const Code& find_or_add(Site address);
}  // namespace known_code

inline const Code& code_at(Site address) {
    const Code* newest = known_code::bucket_of(address).load(std::memory_order_acquire);
    return unlikely(newest->address != address) ? known_code::find_or_add(address) : *newest;
}

}  // namespace peerscope
