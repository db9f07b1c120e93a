// Reads .eh_frame as far as compilers use it for ordinary functions. The format is DWARF's call
// frame information, with the Linux Standard Base's headers.
#include "ompi/frame_rule.h"

#include <array>
#include <cstring>

#include "common/base/text.h"

namespace peerscope {

#if PEERSCOPE_FRAME_RULES

struct EntryBases {
    std::uintptr_t text;
    std::uintptr_t data;
    std::uintptr_t function;
};

// Under a name of our own, because only some compilers' <unwind.h> declares it.
const std::uint8_t* find_entry(std::uintptr_t address, EntryBases* bases) asm("_Unwind_Find_FDE");

namespace {

enum Register : std::uint8_t { rbp = 6, rsp = 7, return_address = 16 };

enum Operation : std::uint8_t {
    nop = 0x00,
    advance_1 = 0x02,
    advance_2 = 0x03,
    advance_4 = 0x04,
    remember_state = 0x0a,
    restore_state = 0x0b,
    define_end = 0x0c,
    define_end_register = 0x0d,
    define_end_offset = 0x0e,
    arguments_size = 0x2e,
    // These have an operand in their low six bits.
    advance = 0x40,
    save = 0x80,
    restore = 0xc0,
};

// One record of the table, after its length.
struct Record {
    const std::uint8_t* at;
    const std::uint8_t* end;

    explicit Record(const std::uint8_t* start) : at(start), end(start) {
        const auto length = take<std::uint32_t>();
        end = at + length;
    }

    template <typename Number>
    Number take() {
        Number number{};
        std::memcpy(&number, at, sizeof number);
        at += sizeof number;
        return number;
    }

    std::uint64_t take_leb128() {
        std::uint64_t number = 0;
        for (unsigned shift = 0;; shift += 7) {
            const std::uint64_t byte = *at++;
            number |= (byte & 0x7fU) << shift % 64;
            if (byte < 0x80) return number;
        }
    }

    void skip_augmentation() {
        const std::uint64_t length = take_leb128();
        at += length;
    }
};

// Skips the header that an entry shares with others. False unless it is the usual one: code counted
// in bytes, offsets in words downwards, and addresses of four bytes.
bool skip_common_header(Record& common) {
    constexpr std::array<std::uint8_t, 3> units{1, 0x78, return_address};
    constexpr std::uint8_t four_byte_addresses = 0x1b;
    common.at += sizeof(std::uint32_t) + 1;  // its mark and version
    const auto* augmentation = reinterpret_cast<const char*>(common.at);
    if (!same_text(augmentation, "zR") && !same_text(augmentation, "zPLR")) return false;
    common.at += std::strlen(augmentation) + 1;
    if (common.take<std::array<std::uint8_t, 3>>() != units) return false;
    common.skip_augmentation();
    return common.at[-1] == four_byte_addresses;
}

// Follows a function's unwind program up to an address.
class Program {
public:
    Program(std::uintptr_t function, std::uintptr_t address) : at_(function), goal_(address) {}

    // False at an operation that a FrameRule cannot express.
    bool run(Record& record) {
        while (record.at < record.end && at_ < goal_) {
            if (!step(record)) return false;
        }
        return true;
    }

    [[nodiscard]] FrameRule rule() const {
        const bool fits = row_.size <= UINT32_MAX && row_.saved_bp <= UINT16_MAX;
        if (!fits || (row_.base != rsp && row_.base != rbp)) return {};
        return {static_cast<std::uint32_t>(row_.size), static_cast<std::uint16_t>(row_.saved_bp),
                row_.base == rbp};
    }

private:
    struct Row {
        std::uint64_t base;
        std::uint64_t size;
        std::uint64_t saved_bp;
    };

    bool step(Record& record) {
        const unsigned byte = record.take<std::uint8_t>();
        const unsigned operand = byte % advance;
        // clang-format off
        switch (byte < advance ? byte : byte - operand) {
            case nop:                 return true;
            case arguments_size:      record.take_leb128(); return true;
            case advance:             at_ += operand; return true;
            case advance_1:           at_ += record.take<std::uint8_t>(); return true;
            case advance_2:           at_ += record.take<std::uint16_t>(); return true;
            case advance_4:           at_ += record.take<std::uint32_t>(); return true;
            case define_end:          row_.base = record.take_leb128(); [[fallthrough]];
            case define_end_offset:   row_.size = record.take_leb128(); return true;
            case define_end_register: row_.base = record.take_leb128(); return true;
            case save:                return place(operand, record.take_leb128() * sizeof(void*));
            case restore:             return place(operand, 0);
            case remember_state:      return remember();
            case restore_state:       return recall();
            default:                  return false;
        }
        // clang-format on
    }

    bool place(unsigned saved, std::uint64_t below_end) {
        if (saved == rbp) row_.saved_bp = below_end;
        return saved != return_address || below_end == sizeof(void*);
    }

    bool remember() {
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        return true;
    }

    bool recall() {
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
    }

    std::uintptr_t at_;
    std::uintptr_t goal_;
    Row row_{};
    std::array<Row, 4> remembered_{};
    std::size_t depth_ = 0;
};

}  // namespace

FrameRule frame_rule_at(std::uintptr_t address) {
    EntryBases bases{};
    // One less, because a call may be the last instruction of its function.
    const std::uint8_t* start = find_entry(address - 1, &bases);
    if (start == nullptr) return {};
    Record entry(start);
    const std::uint8_t* link = entry.at;
    Record common(link - entry.take<std::uint32_t>());
    if (!skip_common_header(common)) return {};
    entry.at += 2 * sizeof(std::uint32_t);  // the function's start and length
    entry.skip_augmentation();
    Program program(bases.function, address);
    return program.run(common) && program.run(entry) ? program.rule() : FrameRule{};
}

#else

FrameRule frame_rule_at(std::uintptr_t /*address*/) { return {}; }

#endif

}  // namespace peerscope
