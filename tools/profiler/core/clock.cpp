#include "tools/profiler/core/clock.h"

#include <array>
#include <ctime>
#include <limits>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace peerscope::shim {
namespace {

struct Reading {
    Ticks ticks;
    Nanoseconds nanoseconds;
};

bool counter_chosen = false;
Reading first_reading;

bool counter_is_steady() {
#if defined(__x86_64__)
    constexpr unsigned power_management_leaf = 0x80000007;
    constexpr unsigned invariant_counter = 1U << 8U;
    std::array<unsigned, 4> registers{};
    auto& [eax, ebx, ecx, edx] = registers;
    return __get_cpuid(power_management_leaf, &eax, &ebx, &ecx, &edx) != 0 &&
           (edx & invariant_counter) != 0;
#else
    return true;
#endif
}

// The best of several tries: the process may lose its core between two reads.
Reading read_both() {
    Reading best{};
    Ticks narrowest = std::numeric_limits<Ticks>::max();
    for (int attempt = 0; attempt < 5; ++attempt) {
        const Ticks before = read_counter();
        const Nanoseconds nanoseconds = monotonic_clock();
        const Ticks width = read_counter() - before;
        if (width >= narrowest) continue;
        narrowest = width;
        best = {before + width / 2, nanoseconds};
    }
    return best;
}

}  // namespace

Nanoseconds monotonic_clock() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return Nanoseconds{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

void choose_clock(bool must_be_monotonic) {
    counter_chosen = !must_be_monotonic && counter_is_steady();
    first_reading = read_both();
}

bool uses_counter() { return counter_chosen; }

TickRate::TickRate() {
    if (!counter_chosen) return;
    const Reading last = read_both();
    nanoseconds_per_tick_ = static_cast<double>(last.nanoseconds - first_reading.nanoseconds) /
                            static_cast<double>(last.ticks - first_reading.ticks);
}

Nanoseconds TickRate::nanoseconds(Ticks duration) const {
    // A thread that moves to another core can see the counter step back a little.
    if (duration <= 0) return 0;
    return static_cast<Nanoseconds>(static_cast<double>(duration) * nanoseconds_per_tick_);
}

}  // namespace peerscope::shim
