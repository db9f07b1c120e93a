// Where the calls of peerscope.h arrive.
#pragma once

namespace peerscope::shim {

// Whether the application has begun a checkpoint or restart, and not yet ended it.
bool is_marked_interval_open();

// Adds a caveat for each such one.
void note_unfinished_marks();

}  // namespace peerscope::shim
