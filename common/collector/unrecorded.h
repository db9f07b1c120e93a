// How a job that cannot be recorded tells the site why. No rank may touch the spool, so the
// collector's program leaves the note.
#pragma once

namespace peerscope {

constexpr const char* unrecorded_variable = "PEERSCOPE_NOTE";

// Returns at once. docs/spool-format.md lists the reasons.
void tell_site(const char* collector, const char* spool, const char* reason);

// For that program. If the spool hangs, it gives up after a while.
[[noreturn]] void leave_note_and_exit(const char* path);

}  // namespace peerscope
