#include "tools/stacks/python_lines.h"

#include <algorithm>
#include <cstdint>

namespace peerscope {
namespace {

// Pairs: so many bytes of code, and the step to their line.
long line_in_pairs(std::string_view table, long line, long offset) {
    constexpr int no_line = -128;
    for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
        const int step =
            static_cast<std::int8_t>(table[at + 1]);  // NOLINT(bugprone-signed-char-misuse)
        if (step != no_line) line += step;
        offset -= static_cast<std::uint8_t>(table[at]);
        if (offset < 0) return step == no_line ? 0 : line;
    }
    return 0;
}

// Six bits a byte, the lowest first. The lowest bit of all is the sign.
long signed_number(std::string_view bytes) {
    unsigned long number = 0;
    for (std::size_t index = 0; index < std::min<std::size_t>(bytes.size(), 6); ++index) {
        number |= (bytes[index] & 63UL) << (6 * index);
        if ((bytes[index] & 64U) == 0) break;
    }
    const auto size = static_cast<long>(number >> 1U);
    return (number & 1U) != 0 ? -size : size;
}

// Only the first byte of an entry has its highest bit set. It also holds the entry's form, and how
// many units of two bytes it covers.
long line_in_entries(std::string_view table, long line, long offset) {
    constexpr unsigned same_line = 10;
    constexpr unsigned with_number = 13;
    constexpr unsigned no_line = 15;
    for (std::size_t at = 0; at < table.size(); ++at) {
        const auto first = static_cast<std::uint8_t>(table[at]);
        if (first < 128) continue;
        const unsigned form = first >> 3U & 15U;
        if (form >= same_line && form < with_number) line += form - same_line;
        if (form >= with_number && form < no_line) line += signed_number(table.substr(at + 1));
        offset -= 2 * ((first & 7U) + 1);
        if (offset < 0) return form == no_line ? 0 : line;
    }
    return 0;
}

}  // namespace

int python_line(std::string_view table, int first_line, long offset, int minor) {
    if (offset < 0) return std::max(first_line, 0);
    const long line = (minor == 10 ? line_in_pairs : line_in_entries)(table, first_line, offset);
    return line > 0 && line < INT32_MAX ? static_cast<int>(line) : 0;
}

}  // namespace peerscope
