// What a thread leaves for the sampler at every call. No clock is read here.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include "common/base/clock.h"
#include "common/ledger/counters.h"
#include "spec/generated/stored.h"

namespace peerscope {

using stored::TimeKind;

// What a thread does in MPI: a collective, by the number of its cause, or a further TimeKind.
using Activity = std::uint8_t;
constexpr Activity no_activity = 0;
constexpr Activity last_collective_activity = 68;
constexpr std::size_t time_kind_count = static_cast<std::size_t>(TimeKind::other) + 1;
constexpr std::size_t activity_count = last_collective_activity + time_kind_count;

constexpr Activity activity_of(TimeKind kind) {
    return static_cast<Activity>(last_collective_activity + static_cast<unsigned>(kind));
}
constexpr TimeKind kind_of(Activity activity) {
    return activity <= last_collective_activity
               ? TimeKind::collective
               : static_cast<TimeKind>(activity - last_collective_activity);
}

// The outermost call under way, or else the last. One store writes all of it.
struct alignas(4) CallWord {
    // Those above `outside` say how to read the timer's notes.
    enum State : std::int8_t {
        stranger = -1,  // the thread has no timer of its own yet
        outside,
        plain,
        communicator,  // `object` is one
        envelope,      // likewise, with `peer` and `tag`
        requests,      // `object` is an array of `peer` requests
        any_request,   // likewise, and one of them will do
    };

    State state;
    Activity activity;
    Cause routine;  // no_cause if only the stack can tell
};

constexpr CallWord word_of(TimeKind kind, CallWord::State state = CallWord::plain,
                           Cause routine = no_cause) {
    return {state, activity_of(kind), routine};
}

// Which of the thread's ThreadTime::served rows a collective is counted in. Zeros for other calls.
struct Serving {
    std::uint8_t algorithm;  // from 1
    std::uint8_t bucket;     // of its size
    std::uint16_t offset;    // of the row from Timer::unserved, in bytes
};

struct alignas(8) OpenCall {
    CallWord word;
    Serving serving;
};

struct Timer {
    CallWord call;
    Serving serving;
    std::uint64_t serial;  // of that call; the first has 2, so that it follows no poll
    const void* object;
    std::int32_t peer;
    std::int32_t tag;

    // A loop is a run of tests or probes that find nothing, with no other call between.
    struct Polls {
        std::uint64_t failed;     // the serial of the latest that found nothing
        std::uint64_t loop;       // and of the first in its loop
        std::uint64_t in_vain;    // how many have found nothing
        std::uint64_t repeated;   // how many have come next after such a one
        std::uint64_t next_look;  // at the clock, when `in_vain` reaches this
        std::uint64_t tight;      // how many were in loops whose gaps are waiting too
        Nanoseconds tight_until;  // the latest such loop is taken to last so long
    } polls;

    Amount unserved;  // takes what is sent within other calls, and is never read
    std::uint64_t unserved_calls;
    std::uint32_t has_odd_elements;  // in a broadcast: they would not divide a segment

    void open(CallWord word) { open(OpenCall{word, {}}); }
    void open(OpenCall both) {
        std::memcpy(static_cast<void*>(this), &both, sizeof both);
        std::atomic_signal_fence(std::memory_order_release);
        ++serial;
    }

    void close() {
        std::atomic_signal_fence(std::memory_order_release);
        call.state = CallWord::outside;
    }

    // Before a poll is closed. True if it is time to look at the clock.
    bool note_poll(bool found) {
        const bool follows = polls.failed + 1 == serial;
        polls.repeated += follows ? 1 : 0;
        if (found) return false;
        if (!follows) polls.loop = serial;
        polls.failed = serial;
        return ++polls.in_vain >= polls.next_look;
    }

    // A message that the library sends for `cause`.
    void count_served(Cause cause, Bytes bytes) {
        if (serving.offset == 0 || cause != call.routine || !is_inside()) return;
        char* row = reinterpret_cast<char*>(&unserved) + serving.offset;
        reinterpret_cast<Amount*>(row)->add({1, bytes});
    }

    [[nodiscard]] bool is_inside() const { return call.state > CallWord::outside; }
    [[nodiscard]] bool is_polling() const {
        const bool is_poll = is_inside() && call.activity == activity_of(TimeKind::poll);
        return polls.failed == serial || (is_poll && polls.failed + 1 == serial);
    }
    // A number that stays the same throughout one call or one loop; 0 outside both.
    [[nodiscard]] std::uint64_t wait() const {
        return is_polling() ? polls.loop : is_inside() ? serial : 0;
    }
};

}  // namespace peerscope
