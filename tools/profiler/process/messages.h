// Telling the user what is missing or wrong.
#pragma once

#include "tools/profiler/process/record.h"

namespace peerscope::shim {

// Adds a sentence to the report's caveats. Repeats are dropped.
[[gnu::format(printf, 1, 2)]] void add_caveat(const char* pattern, ...);

// Prints on stderr, on one rank of each node.
[[gnu::format(printf, 1, 2)]] void say_once(const char* pattern, ...);

// Both.
[[gnu::format(printf, 1, 2)]] void warn(const char* pattern, ...);

void save_caveats(Record& record);

}  // namespace peerscope::shim
