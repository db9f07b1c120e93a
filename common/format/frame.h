// The container of one stored snapshot: header, checksum and sections. docs/run-folder.md is the
// specification.
#pragma once

#include <cstdint>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/ledger/rank_info.h"
#include "spec/generated/stored.h"

namespace peerscope {

using stored::SnapshotType;

class Frame {
public:
    Frame(SnapshotType type, const RankInfo& origin, Nanoseconds taken = wall_clock());

    // An empty section is left out.
    void add(Section section, const void* bytes, std::size_t size);
    void add(Section section, const Text& text);

    template <typename Row>
    void add(const Vector<Row>& rows) {
        add(Row::section, rows.data(), rows.size() * sizeof(Row));
    }

    template <typename Row, typename = decltype(Row::section)>
    void add(const Row& row) {
        add(Row::section, &row, sizeof row);
    }

    // Fills in length and checksum, and gives up the bytes. They are empty if memory ran out or
    // the frame is longer than its length field can say.
    Text finish();

private:
    Text bytes_;
    bool complete_ = true;
};

// Appends `key=value` and a NUL to a facts section.
void add_fact(Text& facts, const char* key, const char* value);

// The same for each word of this process's command line.
void add_command_line(Text& facts);

// Empty if /proc does not tell.
Text executable_path();

std::uint32_t crc32_of(const void* bytes, std::size_t size);

}  // namespace peerscope
