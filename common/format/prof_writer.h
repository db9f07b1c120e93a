// The .prof format of Open MPI's built-in monitoring.
#pragma once

#include "common/ledger/snapshot.h"

namespace peerscope {

// Whether internal messages have I lines of their own, or are part of the E lines.
enum class Internal { with_user, apart };

Text format_prof(const Snapshot& snapshot, WorldRank rank, Internal internal);

}  // namespace peerscope
