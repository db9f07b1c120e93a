// Reads the profiler's state blocks from outside the rank.
#pragma once

#include "common/collector/watched_rank.h"

namespace peerscope {

// Null without the profiler. Its meanings are all there.
inline const ProfilerState* profiler_state(const Reading& reading) {
    for (const StateBlock* state_block : reading.state_blocks) {
        const auto* state = content<ProfilerState>(*state_block, StateKind::profiler);
        if (state == nullptr) continue;
        const std::size_t room = (state_block->size - sizeof *state) / sizeof(RoutineMeaning);
        if (static_cast<std::size_t>(state->routine_count) <= room) return state;
    }
    return nullptr;
}

inline const RoutineMeaning* meanings_of(const ProfilerState& state) {
    return reinterpret_cast<const RoutineMeaning*>(&state + 1);
}

// The profiler's clock.
class ProfilerClock {
public:
    explicit ProfilerClock(const ProfilerState& state) : now_(monotonic_clock()) {
        if (state.ticks_are_counter == 0) return;
        const auto nanoseconds = static_cast<double>(now_ - state.monotonic_nanoseconds);
        now_ = processor_ticks();
        rate_ = nanoseconds / static_cast<double>(std::max<std::int64_t>(now_ - state.ticks, 1));
    }

    [[nodiscard]] Nanoseconds length(std::int64_t ticks) const {
        return static_cast<Nanoseconds>(std::clamp(static_cast<double>(ticks) * rate_, 0.0, 1e18));
    }
    [[nodiscard]] Nanoseconds since(std::int64_t ticks) const { return length(now_ - ticks); }

private:
    std::int64_t now_;
    double rate_ = 1;
};

}  // namespace peerscope
