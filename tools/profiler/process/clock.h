// The shim's clock. It counts ticks of the processor's counter where that is steady, and otherwise
// nanoseconds of CLOCK_MONOTONIC. The choice is made once, before MPI starts.
#pragma once

#include <cstdint>

#include "common/base/clock.h"

namespace peerscope::shim {

using Ticks = std::int64_t;

// The cheapest clock. The fast path reads it, and is closed unless uses_counter().
inline Ticks read_counter() { return processor_ticks(); }

// The same, for just before a call. On x86-64 the counter arrives in the register of the third
// argument, and left to themselves, compilers make room by moving all the arguments about.
[[gnu::always_inline]] inline Ticks read_counter_before_call() {
#if defined(__x86_64__)
    Ticks ticks = 0;
    __asm__ volatile("mov %%rdx, %%r11; rdtsc; shl $32, %%rdx; or %%rdx, %%rax; mov %%r11, %%rdx"
                     : "=a"(ticks)
                     :
                     : "r11", "cc");
    return ticks;
#else
    return read_counter();
#endif
}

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
