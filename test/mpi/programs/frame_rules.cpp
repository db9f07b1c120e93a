// Climbs out of frames of each shape by their rules, and compares with the C library's backtrace.
#include <alloca.h>
#include <execinfo.h>

#include <array>

#include "ompi/frame_rule.h"
#include "testing.h"

namespace {

constexpr int shapes = 5;
volatile int unknown = 1;

void use(void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

[[gnu::noinline]] void compare() {
    std::array<void*, shapes + 2> expected{};
    CHECK(backtrace(expected.data(), expected.size()) == expected.size());
    peerscope::StackFrame frame = PEERSCOPE_CALLING_FRAME();
    int agreed = 0;
    while (frame.address() == reinterpret_cast<std::uintptr_t>(expected[agreed + 1])) {
        if (++agreed > shapes) break;
        const peerscope::FrameRule rule = peerscope::frame_rule_at(frame.address());
        CHECK(rule.size != 0);
        frame.leave(rule);
    }
    CHECK(agreed == shapes + 1);
}

// It takes rbp for a value, so the varying frame further out depends on where it was saved.
[[gnu::noinline]] void many_registers() {
    const int a = unknown, b = unknown, c = unknown, d = unknown, e = unknown, f = unknown;
    compare();
    unknown = a * b * c * d * e * f;
}

[[gnu::noinline]] void large() {
    std::array<char, 100'000> memory;
    use(memory.data());
    many_registers();
    use(memory.data());
}

[[gnu::noinline]] void varying(int size) {
    void* memory = alloca(size);
    use(memory);
    large();
    use(memory);
}

[[gnu::noinline]] void after_an_early_return(int size) {
    const int before = unknown;
    fflush(stdout);
    if (__builtin_expect(unknown != before, 1)) return;
    varying(size);
    unknown = before;
}

[[gnu::noinline]] void with_clean_up(int size) {
    struct Guard {
        ~Guard() { unknown = 1; }
    } const guard;
    after_an_early_return(size);
}

}  // namespace

int main() {
    for (int size = 1; size < 10'000; size *= 7) with_clean_up(size * unknown);
    CHECK(peerscope::frame_rule_at(reinterpret_cast<std::uintptr_t>(&unknown)).size == 0);
}
