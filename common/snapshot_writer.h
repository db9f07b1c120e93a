// Turns snapshots into the frames of a node file. docs/run-folder.md is the specification.
#pragma once

#include "common/frame.h"
#include "common/snapshot.h"

namespace peerscope {

// `facts` is made with add_fact(); caveats and phase names are added from the snapshot.
// The result is empty if memory ran out.
Text encode_totals(const Snapshot& totals, FrameType type, const FrameOrigin& origin,
                   const Text& facts);

// One frame for each phase of Ledger::take_phases().
Text encode_phases(const Snapshot& phases, const FrameOrigin& origin, const Text& facts);

}  // namespace peerscope
