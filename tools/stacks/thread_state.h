// A thread at one moment, as far as unwinding needs it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace peerscope {

// As DWARF numbers them. The program counter comes after them.
#if defined(__x86_64__)
constexpr unsigned register_count = 16;
constexpr unsigned stack_pointer = 7;
#else
constexpr unsigned register_count = 32;
constexpr unsigned stack_pointer = 31;
#endif

struct ThreadState {
    std::array<std::uint64_t, register_count + 1> registers;
    bool has_all_registers;  // or only the stack pointer and the program counter
    std::string_view stack;  // a copy, from the stack pointer up
};

}  // namespace peerscope
