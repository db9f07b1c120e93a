// Whose counts these are.
#pragma once

#include "common/base/clock.h"

namespace peerscope {

struct RankInfo {
    std::int32_t rank;
    std::int32_t ranks;
    Nanoseconds started;  // when the rank started MPI, since 1970
};

}  // namespace peerscope
