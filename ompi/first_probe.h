// The first probe of the thread's routes in x86-64 assembly, for the hottest wrappers.
//
// Their C++ is complete without this. But sends and one-sided calls use all six argument registers,
// and compilers then spend a third of the wrapper on saving registers and copying stack arguments.
// So each has a short cut in front that needs only rax, r10 and r11, and on a miss jumps to the C++
// with the stack as it was.
#pragma once

#include <cstddef>

#include "ompi/openmpi.h"
#include "ompi/thread.h"

// Without optimisation, a compiler may load an operand into a register that holds an argument.
#if defined(__x86_64__) && defined(__LP64__) && defined(__OPTIMIZE__)
#define PEERSCOPE_SHORT_CUTS 1

// A compiler adds a canary or a profiler's call even to a naked function, over its arguments.
#if __has_attribute(no_stack_protector)
#define PEERSCOPE_NAKED \
    [[gnu::naked, gnu::no_instrument_function]] __attribute__((no_stack_protector))
#else
#define PEERSCOPE_NAKED \
    [[gnu::naked, gnu::no_instrument_function, gnu::optimize("no-stack-protector")]]
#endif

// For unwinders: the stack has grown by so many bytes.
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define PEERSCOPE_STACK_MOVED(bytes) ".cfi_adjust_cfa_offset " bytes "\n"
#else
#define PEERSCOPE_STACK_MOVED(bytes)
#endif

// r11 = where this_thread is, relative to fs.
#define PEERSCOPE_FIND_THREAD "movq peerscope_this_thread@gottpoff(%%rip), %%r11\n"

// RouteIndex::first_probe(). Takes the sum of the key's parts in eax and leaves the route in rax.
#define PEERSCOPE_FIRST_PROBE               \
    "imulq %[multiplier], %%rax\n"          \
    "shrq %[shift], %%rax\n"                \
    "andq %%fs:%c[mask](%%r11), %%rax\n"    \
    "movq %%fs:%c[buckets](%%r11), %%r11\n" \
    "movq (%%r11,%%rax,8), %%rax\n"

// The rest of RouteIndex::matches() after the call: the object is in r10 and the peer in ecx.
#define PEERSCOPE_MATCH_OR_MISS       \
    "cmpl %%ecx, %c[peer](%%rax)\n"   \
    "jne 1f\n"                        \
    "cmpq %%r10, %c[object](%%rax)\n" \
    "jne 1f\n"

// Adds one message of r10 bytes to the route's amount.
#define PEERSCOPE_ADD_MESSAGE         \
    "movq %c[amount](%%rax), %%r11\n" \
    "addq $1, %c[messages](%%r11)\n"  \
    "addq %%r10, %c[bytes](%%r11)\n"

// r11 = the thread's timer. A thread that has a route has been lent one.
#define PEERSCOPE_FIND_TIMER PEERSCOPE_FIND_THREAD "movq %%fs:%c[timer](%%r11), %%r11\n"

// The rest of Timer::open(), after the word.
#define PEERSCOPE_NEXT_SERIAL "addq $1, %c[serial](%%r11)\n"

// The call, and Timer::close(). If the stack needs a word to align it, the caller has `saved` the
// timer there.
// clang-format off
#define PEERSCOPE_TIMED_CALL(function)                                                         \
    ".rept %c[copied]\n"                                                                       \
    "pushq 8*(%c[saved]+%c[copied])(%%rsp)\n" PEERSCOPE_STACK_MOVED("8")                       \
    ".endr\n"                                                                                  \
    "call *" function "\n"                                                                     \
    "addq $8*%c[copied], %%rsp\n" PEERSCOPE_STACK_MOVED("-8*%c[copied]")                       \
    ".if %c[saved]\n popq %%r11\n" PEERSCOPE_STACK_MOVED("-8")                                 \
    ".else\n" PEERSCOPE_FIND_TIMER                                                             \
    ".endif\n"                                                                                 \
    "movb $0, (%%r11)\n"                                                                       \
    "ret\n"

// For a path that leaves before that call.
#define PEERSCOPE_DROP_SAVED                                      \
    "\n.if %c[times] * %c[saved]\n" PEERSCOPE_STACK_MOVED("8")    \
    "popq %%r11\n" PEERSCOPE_STACK_MOVED("-8") ".endif\n"
// clang-format on

#define PEERSCOPE_TIMER_OPERANDS(call_word, on_stack)                                       \
    [timer] "i"(offsetof(ThreadState, timer)), [serial] "i"(offsetof(Timer, serial)),       \
        [word] "i"((call_word).state | (call_word).activity << 8U), [copied] "i"(on_stack), \
        [saved] "i"(1 - (on_stack) % 2)

// The operands that these need, and a few that their users do.
#define PEERSCOPE_PROBE_OPERANDS                                                             \
    [multiplier] "i"(RouteIndex::multiplier), [shift] "i"(RouteIndex::shift),                \
        [buckets] "i"(offsetof(ThreadState, routes) + offsetof(RouteIndex, buckets)),        \
        [mask] "i"(offsetof(ThreadState, routes) + offsetof(RouteIndex, mask)),              \
        [object] "i"(offsetof(Route, object)), [call] "i"(offsetof(Route, call)),            \
        [peer] "i"(offsetof(Route, peer)), [amount] "i"(offsetof(Route, amount)),            \
        [payload] "i"(offsetof(Route, payload)), [messages] "i"(offsetof(Amount, messages)), \
        [bytes] "i"(offsetof(Amount, bytes)),                                                \
        [type_size] "i"(offsetof(ompi_datatype_t, super.size))

#else
#define PEERSCOPE_SHORT_CUTS 0
#endif
