// A rank's connection to its collector, which serves the job's ranks in one PID namespace of one
// node. The first rank to come starts it.
// Nothing here waits for long, and a failure only means that the rank is not collected.
#pragma once

#include "common/ledger/shared_memory.h"

namespace peerscope {

struct CollectorSettings {
    const char* job_folder;  // or the job's file in the spool
    Nanoseconds interval;
    // If this cannot be started, the collector is a thread of the first rank, and dies with it.
    const char* program;
    // No thread then stands in for the program, since a spool that hangs could keep it from ending.
    bool is_spooled = false;
};

class CollectorLink {
public:
    bool join(const CollectorSettings& settings, const SharedMemory& memory);

    [[nodiscard]] bool has_started_it() const { return has_started_it_; }

    // Returns once the collector has tidied up after this rank, or after a few seconds.
    void leave();

    // For the child of a fork, which must not make its parent seem alive.
    void drop() { connection_.reset(); }

private:
    class Address;
    enum class Outcome { joined, failed, taken };

    Outcome join_at(const Address& address, const CollectorSettings& settings, int memory);

    Descriptor connection_;
    bool has_started_it_ = false;
};

}  // namespace peerscope
