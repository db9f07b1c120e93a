// What a history file needs of a snapshot.
#pragma once

#include "common/ledger/snapshot.h"

namespace peerscope {

// Leaves the fewest rows that give the same matrix of each kind: no phases, sizes, causes or names,
// and few communicators.
void reduce_to_matrices(Snapshot& counts);

}  // namespace peerscope
