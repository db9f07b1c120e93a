// Which file a process is reading or writing. The kernel's counts of I/O include pipes and sockets,
// so only this tells that a file is involved. The files themselves are never touched: one on a
// server that hangs would stop the collector.
#pragma once

#include <cstdint>

#include "common/base/text.h"

namespace peerscope {

class OpenFiles {
public:
    // Paths, or empty.
    struct Found {
        Text moved;  // the file whose position has moved furthest since the last look
        Text held;   // the application's latest: pread and pwrite move no position
    };

    Found look(int process);

private:
    struct Position {
        std::uint64_t file;  // a hash of its number and path
        std::int64_t bytes;
    };

    Vector<Position> positions_;
};

}  // namespace peerscope
