// How to get from a function's stack frame to its caller's, on x86-64.
//
// The compiler's unwinder reads this from the unwind tables afresh for every frame, at a cost of
// thousands of instructions. A rule can be kept, and then costs a few.
#pragma once

#include <cstdint>

#if defined(__x86_64__) && defined(__LP64__)
#define PEERSCOPE_FRAME_RULES 1
#else
#define PEERSCOPE_FRAME_RULES 0
#endif

namespace peerscope {

// A frame ends just above its return address.
struct FrameRule {
    std::uint32_t size = 0;      // from the stack pointer to that end; 0 if there is no rule
    std::uint16_t saved_bp = 0;  // how far below the end the caller's rbp is; 0 if still in rbp
    bool from_bp = false;        // the frame's size varies, and `size` counts from rbp instead
};

// The rule that holds during the call that returns to `address`. There is none on other processors,
// for code without unwind tables, or for a frame that this form cannot describe.
FrameRule frame_rule_at(std::uintptr_t address);

// The registers of a function that is in the middle of a call.
struct StackFrame {
    std::uintptr_t sp;
    std::uintptr_t bp;

    // Where that call returns to.
    [[nodiscard]] std::uintptr_t address() const { return word_at(sp - sizeof sp); }

    // Moves to the function's caller, reading only the function's own frame.
    void leave(const FrameRule& rule) {
        sp = (rule.from_bp ? bp : sp) + rule.size;
        if (rule.saved_bp != 0) bp = word_at(sp - rule.saved_bp);
    }

    static std::uintptr_t word_at(std::uintptr_t address) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return *reinterpret_cast<const std::uintptr_t*>(address);
    }
};

// The frame of the function that called this one.
#define PEERSCOPE_CALLING_FRAME()                                     \
    ::peerscope::StackFrame {                                         \
        reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()),      \
            *static_cast<std::uintptr_t*>(__builtin_frame_address(0)) \
    }

}  // namespace peerscope
