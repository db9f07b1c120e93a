// How the job was set up: its transports, its settings and its batch allocation.
#pragma once

#include "common/base/text.h"
#include "common/ledger/shared_time.h"

namespace peerscope {

// What is the same for a node or the whole job comes from its first rank alone.
Text set_up_facts();

// Names the BTLs that reach the members of MPI_COMM_WORLD, which must exist, as far as they are
// connected. Other PMLs than ob1 do not show theirs. It looks at `most` members from `first` on,
// and returns where to go on, which is 0 after the last.
int note_transports(RankTime& rank, int first, int most);

}  // namespace peerscope
