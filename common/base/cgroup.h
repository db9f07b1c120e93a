// What this process's cgroups allow it, under either version of them.
#pragma once

#include "common/base/kernel_file.h"

namespace peerscope {

struct Quota {
    std::int64_t millicores = hidden;
    std::uint64_t group = 0;  // the same for all of a node's processes that share it
};

// The tightest, of its own group and those above.
Quota processor_quota();
std::int64_t memory_limit();  // in bytes, or `hidden`

// Such as 0-3,8; empty if it is not known.
Text allowed_processors();

}  // namespace peerscope
