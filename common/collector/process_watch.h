// What /proc says of one process. A rank reads its own at the start and the end, and the collector
// reads it in between. Nothing here disturbs the process.
#pragma once

#include <optional>

#include "common/base/kernel_file.h"
#include "common/ledger/shared_time.h"

namespace peerscope {

// A container need not have a /proc of its own, and system calls then take other numbers.
class OwnNumbers {
public:
    int of(ProcNumbers thread);

private:
    std::optional<bool> differ_;
};

class ProcessWatch {
public:
    // Without peerscope's own part. The process must be in the caller's PID namespace.
    Usage read(const RankTime& rank);

private:
    struct Thread {
        int id;
        Nanoseconds ran;
        Nanoseconds queued;
    };

    void read_threads(const RankTime& rank, Usage& usage);

    Vector<Thread> threads_;  // by id
    Nanoseconds queued_gone_ = 0;
    Nanoseconds last_ = 0;
    OwnNumbers own_numbers_;
};

// The time that all of the node's processors together have been busy, or `hidden`.
Nanoseconds node_busy_time();

}  // namespace peerscope
