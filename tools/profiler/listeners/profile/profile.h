// The time profile. The wrappers themselves count the calls; this times the phases, keeps the
// comments and stores it all.
#pragma once

#include "tools/profiler/core/listener.h"

namespace peerscope::shim {

Listener* make_profile();

// A tally as the run folder holds it.
struct StoredTally {
    std::uint64_t calls;
    Nanoseconds total;
    Nanoseconds shortest;
    Nanoseconds longest;
    Bytes bytes;
};

inline StoredTally stored(const Tally& tally, const TickRate& rate) {
    return {tally.calls, rate.nanoseconds(tally.total), rate.nanoseconds(tally.shortest),
            rate.nanoseconds(tally.longest), tally.bytes};
}

}  // namespace peerscope::shim
