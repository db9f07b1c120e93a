// Writes the twelve .mat files row by row, so that no rank holds a whole matrix.
#pragma once

#include <array>
#include <cstdint>

#include "common/base/text.h"
#include "common/ledger/service.h"

namespace peerscope::shim {

struct Cell {
    std::uint64_t column;
    PeerTraffic amounts;  // of both directions together
};

class MatFiles {
public:
    MatFiles(const char* folder, int ranks) : folder_(folder), ranks_(ranks) {}

    // The cells that are not zero, in ascending order.
    void add_row(const Cell* cells, std::size_t count);

    // False if a file could not be written. It has said so, and left no part of that file.
    bool finish();

private:
    struct File {
        Text pending;
        bool begun = false;
        bool failed = false;
    };

    void add_cell(const PeerTraffic& amounts);
    void flush(std::size_t index);

    const char* folder_;
    int ranks_;
    bool all_written_ = true;
    std::array<File, 12> files_;
};

}  // namespace peerscope::shim
