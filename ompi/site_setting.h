// What a rank can find out and tell without Open MPI, which may be another version than ours.
#pragma once

#include "common/base/text.h"

namespace peerscope {

// pml_monitoring_NAME, from the environment and Open MPI's files. Empty if it is not set.
Text setting_of(const char* name);

// Whether there is a spool, and nobody has asked for peerscope otherwise.
bool is_only_the_sites_wish();

// Rank 0, as the launcher says, or a process that has none.
bool speaks_for_job();

// The one that was chosen, or else the installed one.
Text collector_program(const char* chosen);

// Leaves one note in the spool for the whole job, unless it has opted out.
void say_why_unrecorded(const char* spool, const char* collector, const char* reason);
void say_why_unrecorded(const char* reason);

}  // namespace peerscope
