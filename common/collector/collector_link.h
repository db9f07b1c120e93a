// A rank's connection to its node's collector. The first rank to come starts the collector.
// Nothing here waits for long, and a failure only means that the rank is not collected.
#pragma once

#include "common/ledger/shared_memory.h"

namespace peerscope {

struct CollectorSettings {
    const char* job_folder;
    Nanoseconds interval;
    // If this cannot be started, the collector is a thread of the first rank, and dies with it.
    const char* program;
};

class CollectorLink {
public:
    bool join(const CollectorSettings& settings, const SharedMemory& memory);

    // Returns once the collector has tidied up after this rank, or after a few seconds.
    void leave();

    // For the child of a fork, which must not make its parent seem alive.
    void drop() { connection_.reset(); }

private:
    Descriptor connection_;
};

}  // namespace peerscope
