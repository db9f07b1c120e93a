// The collector: one for each node of a job, or for each container there. Ranks connect to its
// socket and hand over their shared memory. At each interval it stores their counts. A connection
// that closes before its rank has finished means that the rank is dead, and the collector stores
// what it had counted.
//
// Readers of the run connect too: one that sends a byte gets a fresh live file before the collector
// hangs up, and one that sends nothing waits for the collector's end.
#pragma once

#include "common/format/frame.h"

namespace peerscope {

// A collector that may die with a rank cannot store its last counts, so it starts storing sooner.
enum class Life { its_own, as_long_as_a_rank };

// Returns when the last rank has left. Takes over `listener`, which must not block and at which the
// first rank must be waiting already. Signals must be blocked.
void collect(int listener, const char* job_folder, Nanoseconds interval, Life life,
             const char* stacks_program = nullptr);

// The same for a job in the site's spool. It is for the collector's own process, which it ends.
[[noreturn]] void collect_for_spool(int listener, const char* job_file, Nanoseconds interval,
                                    const char* stacks_program);

}  // namespace peerscope
