// The routines, communicators and windows that records refer to by number.
#pragma once

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/mpi/communicators.h"

namespace peerscope::shim::trace {

// Each is stored when its number is first asked for.
class Definitions {
public:
    PEERSCOPE_INLINE std::uint32_t number_of(Routine routine) {
        const std::uint32_t known = routines_[index_of(routine)].load(std::memory_order_acquire);
        return PEERSCOPE_LIKELY(known != 0) ? known : define(routine);
    }

    PEERSCOPE_INLINE std::uint32_t number_of(Communicator& communicator) {
        const std::uint32_t known = communicator.stored_as.load(std::memory_order_acquire);
        return PEERSCOPE_LIKELY(known != 0) ? known : define(communicator);
    }

    void name(Communicator& communicator, const char* name);

private:
    std::uint32_t define(Routine routine);
    std::uint32_t define(Communicator& communicator);
    GroupId define(Members& members);

    Mutex mutex_;
    std::array<std::atomic<std::uint32_t>, routine_count> routines_{};
    std::uint32_t routines_defined_ = 0;
    std::uint32_t communicators_defined_ = 0;
    HashMap<GroupId, bool> groups_;
};

extern Immortal<Definitions> definitions PEERSCOPE_HIDDEN;

}  // namespace peerscope::shim::trace
