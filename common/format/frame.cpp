#include "common/format/frame.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

namespace peerscope {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "records are stored as they lie in memory");

constexpr std::size_t alignment = 8;

using Header = stored::SnapshotHeader;

// zlib has this, but whatever we link is loaded into every application.
constexpr std::array<std::uint32_t, 256> crc_table = [] {
    constexpr std::uint32_t polynomial = 0xedb88320;
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
        std::uint32_t remainder = byte;
        for (int bit = 0; bit < 8; ++bit)
            remainder = remainder >> 1U ^ (remainder & 1U) * polynomial;
        table[byte] = remainder;
    }
    return table;
}();

}  // namespace

std::uint32_t crc32_of(const void* bytes, std::size_t size) {
    std::uint32_t remainder = ~0U;
    for (std::size_t index = 0; index < size; ++index) {
        const auto byte = static_cast<const std::uint8_t*>(bytes)[index];
        remainder = remainder >> 8U ^ crc_table[(remainder ^ byte) & 0xffU];
    }
    return ~remainder;
}

Frame::Frame(SnapshotType type, const RankInfo& origin, Nanoseconds taken) {
    const Header header{Header::magic_number,
                        Header::format_version,
                        0,
                        0,
                        static_cast<std::uint32_t>(type),
                        origin.rank,
                        origin.ranks,
                        origin.started,
                        taken};
    bytes_.append(&header, sizeof header);
}

void Frame::add(Section section, const void* bytes, std::size_t size) {
    if (size == 0) return;
    const std::array<std::uint32_t, 2> heading{static_cast<std::uint32_t>(section),
                                               static_cast<std::uint32_t>(size)};
    const std::array<char, alignment> padding{};
    bytes_.append(heading.data(), sizeof heading).append(bytes, size);
    bytes_.append(padding.data(), -size % alignment);
}

void Frame::add(Section section, const Text& text) {
    complete_ = complete_ && text.whole();
    add(section, text.c_str(), text.size());
}

Text Frame::finish() {
    if (!complete_ || !bytes_.whole() || bytes_.size() > UINT32_MAX) return {};
    Header header{};
    std::memcpy(&header, bytes_.data(), sizeof header);
    header.length = static_cast<std::uint32_t>(bytes_.size());
    constexpr std::size_t checked_from = offsetof(Header, type);
    header.checksum = crc32_of(bytes_.data() + checked_from, bytes_.size() - checked_from);
    std::memcpy(bytes_.data(), &header, sizeof header);
    return std::move(bytes_);
}

void add_command_line(Text& facts) {
    std::FILE* file = std::fopen("/proc/self/cmdline", "re");
    if (file == nullptr) return;
    char* word = nullptr;
    std::size_t capacity = 0;
    while (getdelim(&word, &capacity, '\0', file) > 0) add_fact(facts, "argument", word);
    std::free(word);
    static_cast<void>(std::fclose(file));
}

Text executable_path() {
    std::array<char, PATH_MAX> path{};
    return Text(readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "");
}

void add_fact(Text& facts, const char* key, const char* value) {
    facts.append(key).append("=").append(value, std::strlen(value) + 1);
}

}  // namespace peerscope
