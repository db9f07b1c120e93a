// Starts the collector's program so that the application does not notice: wait() and SIGCHLD do not
// show it, and it holds none of the job's pipes. It begins with all signals blocked.
#pragma once

#include <sys/types.h>

#include <array>

namespace peerscope {

struct Detached {
    std::array<const char*, 4> arguments;  // the last is null
    const char* variable;  // its only one, or null: the rank's would bring preloaded libraries
    int input;
};

// Whether the caller is process 1 or a subreaper. Starting then leaves a second process behind,
// which shares the caller's memory until the program has ended.
bool adopts_orphans();

bool start_detached(const Detached& program);

// For the collector itself: as an ordinary child. Returns its number, or -1.
pid_t start_child(const Detached& program);

}  // namespace peerscope
