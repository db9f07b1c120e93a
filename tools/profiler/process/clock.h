// The shim's clock. It counts ticks of the processor's counter where that is steady, and otherwise
// nanoseconds of CLOCK_MONOTONIC. The choice is made once, before MPI starts.
#pragma once

#include <cstdint>

#include "common/base/clock.h"

namespace peerscope::shim {

using Ticks = std::int64_t;

// The cheapest clock. The fast path reads it, and is closed unless uses_counter().
inline Ticks read_counter() { return processor_ticks(); }

void choose_clock(bool must_be_monotonic);
extern bool counter_chosen __attribute__((visibility("hidden")));
inline bool uses_counter() { return counter_chosen; }

inline Ticks now() { return uses_counter() ? read_counter() : monotonic_clock(); }

// Turns ticks into nanoseconds at the rate seen since choose_clock(). Make one when storing.
class TickRate {
public:
    TickRate();
    [[nodiscard]] Nanoseconds nanoseconds(Ticks duration) const;

private:
    double nanoseconds_per_tick_ = 1;
};

}  // namespace peerscope::shim
