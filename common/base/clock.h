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

}  // namespace peerscope
