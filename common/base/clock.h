// The system's clocks.
#pragma once

#include <cstdint>
#include <ctime>

namespace peerscope {

using Nanoseconds = std::int64_t;

inline Nanoseconds read_clock(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return Nanoseconds{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

// Time since 1970.
inline Nanoseconds wall_clock() { return read_clock(CLOCK_REALTIME); }

inline Nanoseconds monotonic_clock() { return read_clock(CLOCK_MONOTONIC); }

// The processor's own counter, whose rate must be measured. Without one, the monotonic clock.
inline std::int64_t processor_ticks() {
#if defined(__x86_64__)
    return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#elif defined(__aarch64__)
    std::int64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return monotonic_clock();
#endif
}

}  // namespace peerscope
