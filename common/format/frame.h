// The container of one stored snapshot: header, checksum and sections. docs/run-folder.md is the
// specification.
#pragma once

#include <cstdint>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace peerscope {

enum class FrameType : std::uint32_t {
    running = 0,
    final = 1,
    phase = 2,
    profiler = 3,
    moment = 4
};

struct FrameOrigin {
    std::int32_t rank;
    std::int32_t ranks;
    Nanoseconds started;
};

class Frame {
public:
    Frame(FrameType type, const FrameOrigin& origin, Nanoseconds taken = wall_clock());

    // An empty section is left out.
    void add_section(std::uint32_t type, const void* bytes, std::size_t size);
    void add_section(std::uint32_t type, const Text& text);

    template <typename Record>
    void add_section(std::uint32_t type, const Vector<Record>& records) {
        static_assert(std::has_unique_object_representations_v<Record>, "no padding on disk");
        add_section(type, records.data(), records.size() * sizeof(Record));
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

std::uint32_t crc32_of(const void* bytes, std::size_t size);

}  // namespace peerscope
