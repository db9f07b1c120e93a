// Writing files and messages from inside somebody else's process: no signal is raised, and a
// failure comes back as an errno value (0 for success).
#pragma once

#include <sys/types.h>

#include "common/base/text.h"

namespace peerscope {

// Adds the bytes to the end of a file with one write, so that the processes of a node can share it.
int append_file(const char* path, const Text& bytes);

// Creates or overwrites a file. A file that could not be written whole is removed.
int write_file(const char* path, const Text& bytes);

// True if it is there now. It needs neither a descriptor nor room for data.
bool make_empty_file(const char* path, mode_t mode = 0600);

// Exactly `size` bytes of an open file, or none.
Text read_part(int file, off_t offset, std::size_t size);

// Creates a folder and its missing parents.
int make_folders(const char* path);

// As strerror, which may lock and allocate: while the process ends, it gives only the number.
Text error_text(int error);

// Prints "peerscope: ", the message and a newline on stderr.
[[gnu::format(printf, 1, 2)]] void say(const char* pattern, ...);

// True for only one of the processes that ask about this topic with the same `meeting_folder`, a
// folder private to the job on this node. Without a usable folder it is true for all.
bool first_to_say(const char* meeting_folder, const char* topic);

}  // namespace peerscope
