// What a call or a request waits for.
#pragma once

#include "common/ledger/shared_state.h"
#include "common/ledger/timer.h"

namespace peerscope {

struct Awaited {
    std::uint64_t communicator;  // its address
    std::int32_t peer;           // as the call names it
    std::int32_t tag;
    std::uint32_t flags;  // of stored::CallFlag
};

constexpr std::uint32_t has_envelope =
    RoutineMeaning::has_peer | RoutineMeaning::has_tag | RoutineMeaning::has_communicator;

// By the notes of the open call. They are only copied, so the timer may be another process's.
inline Awaited awaited_in(const Timer& timer) {
    using Flag = RoutineMeaning::Flag;
    const auto object = reinterpret_cast<std::uintptr_t>(timer.object);
    const TimeKind kind = kind_of(timer.call.activity);
    const std::uint32_t loop =
        kind == TimeKind::poll ? static_cast<std::uint32_t>(stored::CallFlag::polls) : 0;
    switch (timer.call.state) {
        case CallWord::communicator:
            return {object, 0, 0, Flag::collective | Flag::has_communicator};
        case CallWord::envelope:
            return {object, timer.peer, timer.tag,
                    has_envelope | loop | (kind == TimeKind::send ? Flag::sends : Flag::receives)};
        case CallWord::requests:
            return {0, 0, 0, Flag::waits | loop};
        case CallWord::any_request:
            return {0, 0, 0,
                    Flag::waits | loop | static_cast<std::uint32_t>(stored::CallFlag::any_one)};
        default:
            return {0, 0, 0, loop};
    }
}

}  // namespace peerscope
