#include "tools/profiler/process/clock.h"

#include <cstring>
#include <limits>

#include "common/base/kernel_file.h"

namespace peerscope::shim {

bool counter_chosen = false;

namespace {

struct Reading {
    Ticks ticks;
    Nanoseconds nanoseconds;
};

Reading first_reading;

// The kernel tests whether the counter runs evenly and alike on all cores, and else drops it here.
bool counter_is_steady() {
#if defined(__x86_64__)
    const KernelFile sources("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    return std::strstr(sources.text(), "tsc ") != nullptr;
#else
    // On aarch64 the architecture demands it.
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

void choose_clock(bool must_be_monotonic) {
    counter_chosen = !must_be_monotonic && counter_is_steady();
    first_reading = read_both();
}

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
