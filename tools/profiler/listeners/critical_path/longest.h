// Keeps a rank's record small, however many ranks and places in the code a job has.
#pragma once

#include <algorithm>

#include "tools/profiler/process/record.h"

namespace peerscope::shim::critical {

// Adds the rows with the longest `time`.
template <typename Row>
void add_longest(Record& record, Vector<Row>& rows) {
    constexpr std::size_t most_rows = 128;
    std::sort(rows.begin(), rows.end(),
              [](const Row& one, const Row& other) { return one.time > other.time; });
    while (rows.size() > most_rows) rows.pop_back();
    record.add(rows);
}

}  // namespace peerscope::shim::critical
