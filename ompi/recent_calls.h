// How a communicator's last collective of each size was served.
#pragma once

#include "common/base/vector.h"
#include "common/ledger/timer.h"

namespace peerscope {

// Of one routine. What no call has set yet says `outside`.
struct RecentCalls {
    std::array<OpenCall, 64> by_size;  // by bucket_of()
    const void* module;
};

// Nothing writes to it.
inline RecentCalls no_recent_calls{};

class OwnedRecentCalls {
public:
    OwnedRecentCalls() = default;
    OwnedRecentCalls(const OwnedRecentCalls&) = delete;
    OwnedRecentCalls& operator=(const OwnedRecentCalls&) = delete;
    ~OwnedRecentCalls() {
        for (RecentCalls* one : all_) destroy(one);
    }

    // `no_recent_calls` if memory ran out.
    RecentCalls* add(const void* module) {
        auto* added = create<RecentCalls>();
        if (added == nullptr || !all_.push_back(added)) {
            destroy(added);
            return &no_recent_calls;
        }
        added->module = module;
        return added;
    }

private:
    Vector<RecentCalls*> all_;
};

}  // namespace peerscope
