#include "tools/stacks/unoptimised.h"

#include <algorithm>
#include <cstdint>

namespace peerscope {
namespace {

using namespace std::string_view_literals;

// The most bytes of code for each use of a variable in the frame. Some optimised code has as few as
// the first, but none that was tried has the second.
constexpr std::size_t dense = 18;
constexpr std::size_t very_dense = 8;
// A pattern is looked for without decoding, so a long function may have one by chance.
constexpr std::size_t bytes_per_chance = 1000;

bool skip(std::string_view& code, std::string_view start) {
    const bool has = code.substr(0, start.size()) == start;
    if (has) code.remove_prefix(start.size());
    return has;
}

bool is_among(char byte, std::string_view bytes) {
    return bytes.find(byte) != std::string_view::npos;
}

// A move, a comparison or arithmetic, whose operand lies below rbp.
bool uses_frame(std::string_view code) {
    const bool is_long =
        code[0] == '\x0f' && is_among(code[1], "\x10\x11\x2a\x2e\x2f\x58\x59\x5c\x5e\xaf\xb6"sv);
    const bool is_known =
        is_long || is_among(code[1], "\x01\x03\x2b\x31\x33\x39\x3b\x63\x81\x83\x89\x8b\xc7"sv);
    const unsigned form = static_cast<std::uint8_t>(code[2]) & 0xc7U;
    return is_known && ((form == 0x45 && static_cast<std::uint8_t>(code[3]) >= 0x80) ||
                        (form == 0x85 && code.substr(5, 2) == "\xff\xff"sv));
}

bool aligns_loop(std::string_view code) {
    return skip(code, "\x66\x90"sv) ||
           (skip(code, "\x0f\x1f"sv) && is_among(code[0], "\x00\x40\x44\x80\x84"sv));
}

bool clears_by_xor(std::string_view code) {
    return code[0] == '\x31' && is_among(code[1], "\xc0\xc9\xd2\xdb\xf6\xff"sv);
}

// A comparison's result is widened, only to be tested again: gfortran begins each loop so.
bool tests_twice(std::string_view code) {
    return code.find("\xc0\x0f\xb6\xc0\x85\xc0"sv) != std::string_view::npos;
}

// `registers` is as in the byte that names the operands: a store of that one below rbp.
bool skip_store(std::string_view& code, unsigned registers) {
    skip(code, "\x48"sv);
    if (!skip(code, "\x89"sv) || code.size() < 5) return false;
    const unsigned form = static_cast<std::uint8_t>(code[0]) ^ registers;
    code.remove_prefix(form == 0x45 ? 2 : 5);
    return form == 0x45 || form == 0x85;
}

// Its first two arguments, before it does anything else.
bool stores_arguments(std::string_view code) {
    if (skip(code, "\x48\x83\xec"sv)) code.remove_prefix(1);  // sub rsp
    if (skip(code, "\x48\x81\xec"sv)) code.remove_prefix(std::min<std::size_t>(4, code.size()));
    constexpr unsigned rdi = 0x38;
    constexpr unsigned rsi = 0x30;
    return skip_store(code, rdi) && skip_store(code, rsi);
}

}  // namespace

bool is_unoptimised(std::string_view code) {
    skip(code, "\xf3\x0f\x1e\xfa"sv);  // endbr64
    const std::size_t size = code.size();
    if (!skip(code, "\x55\x48\x89\xe5"sv) || code.size() < 8)
        return false;  // push rbp; mov rbp, rsp
    const std::size_t before_pushes = code.size();
    for (bool goes_on = true; goes_on && code.size() > 8;) {
        goes_on = skip(code, "\x53"sv) || skip(code, "\x41\x54"sv) || skip(code, "\x41\x55"sv) ||
                  skip(code, "\x41\x56"sv) || skip(code, "\x41\x57"sv);
    }
    const bool saves_registers = code.size() < before_pushes;
    const bool is_plain_at_first = stores_arguments(code);
    const bool is_clumsy = tests_twice(code);
    std::size_t uses = 0;
    std::size_t alignments = 0;
    std::size_t clearings = 0;
    for (; code.size() >= 7; code.remove_prefix(1)) {
        uses += uses_frame(code) ? 1 : 0;
        alignments += aligns_loop(code) ? 1 : 0;
        clearings += clears_by_xor(code) ? 1 : 0;
    }
    const std::size_t chances = size / bytes_per_chance;
    const bool has_habits = !is_plain_at_first && (saves_registers || clearings > chances);
    const bool is_dense = size <= uses * (has_habits ? very_dense : dense);
    return alignments <= chances && (is_dense || (is_clumsy && is_plain_at_first));
}

}  // namespace peerscope
