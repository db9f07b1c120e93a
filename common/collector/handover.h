// Messages over a Unix socket that may bring an open file with them.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace peerscope {

// With `file`, unless that is -1. True if all was sent.
bool send_with_file(int socket, const void* bytes, std::size_t size, int file);

// As recv. `file` becomes the one that came, or -1.
ssize_t receive_with_file(int socket, void* bytes, std::size_t size, int& file);

// The process at the other end, if it belongs to this user; 0 if it cannot be seen from here.
// Otherwise -1.
pid_t peer_of_same_user(int socket);

}  // namespace peerscope
