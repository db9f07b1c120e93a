// The time profile of a rank that has not stored its own, from the profiler's state blocks.
#pragma once

#include "common/collector/watched_rank.h"

namespace peerscope {

// A profiler's snapshot that reaches up to now; empty without the profiler.
Text time_profile(const Reading& reading, bool ended);

}  // namespace peerscope
