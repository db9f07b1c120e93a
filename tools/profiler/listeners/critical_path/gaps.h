// Edges that are not followed. Each kind becomes one caveat, however often it is noted.
#pragma once

namespace peerscope::shim::critical {

enum class Gap {
    lost_clock,
    failed_call,
    freed_receive,
    wildcard_order,
    cancelled_receive,
    early_receiver,
    other_job,
    large_collective,
    partitioned,
    passive_target,
    files,
    plain_threads,
    unusual_tasks,
    too_many_objects,
    count,
};

// Safe at any time, from any thread.
void note(Gap gap);

void add_gap_caveats();

}  // namespace peerscope::shim::critical
