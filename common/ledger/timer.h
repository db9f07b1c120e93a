// The part of a thread's timing that every call touches. No clock is read here: see stopwatch.h.
#pragma once

#include "common/ledger/shared_time.h"

namespace peerscope {

class Stopwatch;

// An Activity, with bits that say how to read the timer's notes on it.
using CallWord = std::uint32_t;
namespace call_bit {
constexpr CallWord activity = 0xff;
constexpr CallWord timed = 0x100;     // the stopwatch runs
constexpr CallWord route = 0x200;     // `object` is a Route, which has communicator and peer
constexpr CallWord envelope = 0x400;  // `object` is a communicator, with `peer` and `tag`
constexpr CallWord requests = 0x800;  // `object` is an array of `peer` requests
constexpr CallWord any_one = 0x1000;  // of those
}  // namespace call_bit

struct Timer {
    // Side by side, so that one store sets both.
    CallWord call = 0;        // the outermost call under way, or 0
    std::uint32_t polls = 0;  // that the call has made
    const void* object = nullptr;
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    // How many to pass over before one is timed: of tests and probes, and of all other calls.
    std::int32_t poll_countdown = 0;
    std::int32_t countdown = 0;
    Stopwatch* stopwatch = nullptr;

    [[nodiscard]] Activity activity() const { return call & call_bit::activity; }

    bool is_due(TimeKind kind) {
        return --(kind == TimeKind::poll ? poll_countdown : countdown) < 0;
    }

    void open(CallWord word) {
        call = word;
        polls = 0;
    }

    // False if the stopwatch has been started meanwhile, and must now be stopped.
    bool close(CallWord word) { return (call -= word) == 0; }
};

}  // namespace peerscope
