// How long this rank has waited, by rank waited for, routine and call site.
#pragma once

#include "tools/profiler/core/listener.h"
#include "tools/profiler/listeners/call_sites/place.h"
#include "tools/profiler/listeners/critical_path/path.h"

namespace peerscope::shim::critical {

// A thread's unbroken series of tests or probes that have found nothing yet.
struct Polling {
    Nanoseconds began = 0;
    Nanoseconds in_mpi = 0;
};

// Not thread-safe.
class Waits {
public:
    // Charges the part of the call, and of the polling before it, that came before the latest event
    // in `arrived`.
    void add(const Call& call, const Path& arrived, Polling& polling);

    void save(Record& record);

private:
    struct Key {
        const void* site;
        std::uint32_t routine;
        std::int32_t on;
    };

    struct Sum {
        Nanoseconds waited;
        std::int64_t count;
    };

    HashMap<Key, Sum> sums_;
    HashMap<const void*, Place> places_;
};

}  // namespace peerscope::shim::critical
