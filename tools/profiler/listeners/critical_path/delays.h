// How long this rank has waited, by the rank and stretch of code that the wait goes back to.
#pragma once

#include "tools/profiler/listeners/critical_path/path.h"
#include "tools/profiler/process/record.h"

namespace peerscope::shim::critical {

// A shorter wait is about as long as a message takes, and following it back would add to that.
constexpr Nanoseconds shortest_delay = 2'000;

// A thread that had come along `own` has waited for one that came along `late`. Needs the
// ModelLock.
void add_delay(const Path& own, const Path& late, Nanoseconds waited);

void save_delays(Record& record);

}  // namespace peerscope::shim::critical
