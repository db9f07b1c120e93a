// One-sided operations: what each carries and fetches, and the hot path that counts it.
#include <tuple>

#include "ompi/first_probe.h"
#include "ompi/timer.h"
#include "osc_monitoring/window.h"

namespace peerscope {
namespace {

using Module = ompi_osc_base_module_t;
using Op = ompi_op_t*;
using Offset = std::ptrdiff_t;

struct Transfer {
    int target;
    Bytes carried;
    Bytes fetched;
};

// A rule names the arguments it needs. Those left over end with the window, and for the
// request-based form a request.

struct Put {  // also MPI_Accumulate
    static constexpr Kind kind = Kind::rma_sent;
    template <typename... Rest>
    static Transfer of(const void* /*origin*/, Count count, Type type, int target,
                       Rest... /*rest*/) {
        return {target, bytes_of(count, type), 0};
    }
};

struct Get {
    static constexpr Kind kind = Kind::rma_get;
    template <typename... Rest>
    static Transfer of(void* /*origin*/, Count /*room*/, Type /*origin_type*/, int target,
                       Offset /*offset*/, Count count, Type type, Rest... /*rest*/) {
        return {target, 0, bytes_of(count, type)};
    }
};

struct GetAccumulate {
    static constexpr Kind kind = Kind::rma_get;
    template <typename... Rest>
    static Transfer of(const void* /*origin*/, Count origin_count, Type origin_type,
                       void* /*result*/, Count /*room*/, Type /*result_type*/, int target,
                       Offset /*offset*/, Count count, Type type, Op op, Rest... /*rest*/) {
        return {target, op == MPI_NO_OP ? 0 : bytes_of(origin_count, origin_type),
                bytes_of(count, type)};
    }
};

struct FetchAndOp {
    static constexpr Kind kind = Kind::rma_get;
    static Transfer of(const void* /*origin*/, void* /*result*/, Type type, int target,
                       Offset /*offset*/, Op op, ompi_win_t* /*win*/) {
        return {target, op == MPI_NO_OP ? 0 : bytes_of(1, type), bytes_of(1, type)};
    }
};

struct CompareAndSwap {
    static constexpr Kind kind = Kind::rma_get;
    static Transfer of(const void* /*origin*/, const void* /*compare*/, void* /*result*/, Type type,
                       int target, Offset /*offset*/, ompi_win_t* /*win*/) {
        return {target, bytes_of(1, type), bytes_of(1, type)};
    }
};

// A fetch counts as an empty sent message by itself. This adds the bytes of one that is not empty.
[[gnu::noinline]] void count_carried(ompi_win_t* win, int target, Bytes bytes) {
    if (const Route* route =
            route_for(window_of(win).monitored.account, {Kind::rma_sent, no_cause, target})) {
        route->amount->add({0, bytes});
    }
}

template <typename Rule, auto Member, int Number, typename Function>
struct Operation;

// The route's payload is the module's own function, so the hot path needs nothing else.
template <typename Rule, auto Member, int Number, typename... Arguments>
struct Operation<Rule, Member, Number, int (*)(Arguments...)> {
    using Function = int (*)(Arguments...);
    static constexpr std::uint64_t call = Number * std::uint64_t{4099};
    static constexpr CallWord word = word_of(TimeKind::one_sided);

    template <bool Times>
    static constexpr Function entry() {
#if PEERSCOPE_SHORT_CUTS
        if constexpr (std::is_same_v<Rule, Put> || std::is_same_v<Rule, Get>)
            return short_cut<Times>;
#endif
        return hot;
    }

    static int hot(Arguments... arguments) {
        const RouteKey key = key_of(arguments...);
        Route* route = this_thread.routes.first_probe(key);
        if (unlikely(!RouteIndex::matches(*route, key))) return cold(arguments...);
        count(*route, arguments...);
        return forward(*route, arguments...);
    }

    static int forward(Route& route, Arguments... arguments) {
        const TimedScope timed(word);
        return reinterpret_cast<Function>(route.payload)(arguments...);
    }

    [[gnu::noinline]] static int cold(Arguments... arguments) {
        const RouteKey key = key_of(arguments...);
        const Window& window = window_of(win_in(arguments...));
        const Function next = window.next.*Member;
        Route* route = this_thread.routes.find(key);
        if (route == nullptr && window.monitored.has_peer(key.peer)) {
            route = add_route(window.monitored.account, key, {Rule::kind, no_cause, key.peer});
        }
        if (route == nullptr) return next(arguments...);
        route->payload = reinterpret_cast<void*>(next);
        count(*route, arguments...);
        return forward(*route, arguments...);
    }

#if PEERSCOPE_SHORT_CUTS
    static inline const Function on_miss = hot;

    // The window is the last argument, or the last before a request; six go in registers.
    static constexpr std::size_t window_on_stack =
        8 * (sizeof...(Arguments) - 6 - (0 + ... + std::is_same_v<Arguments, Request*>));

    // ecx is the target. A put's count and type are in esi and rdx, a get's in r9d and on the
    // stack. The timer is saved while the thread is at hand, which spares finding that again.
    template <bool Times>
    PEERSCOPE_NAKED static int short_cut(Arguments... /*arguments*/) {
        // clang-format off
        asm(PEERSCOPE_FIND_THREAD
            ".if %c[times] * %c[saved]\n"
            "pushq %%fs:%c[timer](%%r11)\n" PEERSCOPE_STACK_MOVED("8")
            ".endif\n"
            "movq %c[window] + 8 * %c[times] * %c[saved](%%rsp), %%r10\n"
            "leal %c[own_call](%%r10,%%rcx), %%eax\n"
            PEERSCOPE_FIRST_PROBE
            "cmpq %[own_call], %c[call](%%rax)\n"
            "jne 1f\n"
            PEERSCOPE_MATCH_OR_MISS
            ".if %c[is_put]\n"
            ".if %c[is_wide]\n movq %%rsi, %%r10\n .else\n movslq %%esi, %%r10\n .endif\n"
            "imulq %c[type_size](%%rdx), %%r10\n"
            ".else\n"
            ".if %c[is_wide]\n movq %%r9, %%r10\n .else\n movslq %%r9d, %%r10\n .endif\n"
            "movq 8 + 8 * %c[times] * %c[saved](%%rsp), %%r11\n"
            "imulq %c[type_size](%%r11), %%r10\n"
            ".endif\n"
            PEERSCOPE_ADD_MESSAGE
            ".if %c[times]\n"
            ".if %c[saved]\n movq (%%rsp), %%r11\n .else\n" PEERSCOPE_FIND_TIMER ".endif\n"
            "cmpb $0, (%%r11)\n"
            "jne 2f\n"
            "movq %[word], (%%r11)\n"
            PEERSCOPE_NEXT_SERIAL
            PEERSCOPE_TIMED_CALL("%c[payload](%%rax)")
            ".endif\n"
            "2:" PEERSCOPE_DROP_SAVED "jmp *%c[payload](%%rax)\n"
            "1:" PEERSCOPE_DROP_SAVED "jmp *%[miss]\n"
            :
            : PEERSCOPE_PROBE_OPERANDS, [window] "i"(window_on_stack), [own_call] "i"(call),
              [is_put] "i"(int{std::is_same_v<Rule, Put>}), [miss] "m"(on_miss),
              [is_wide] "i"(int{sizeof(Count) == 8}),
              [times] "i"(int{Times}), PEERSCOPE_TIMER_OPERANDS(word, sizeof...(Arguments) - 6));
        // clang-format on
    }
#endif

    static ompi_win_t* win_in(Arguments... arguments) {
        return std::get<ompi_win_t*>(std::tuple{arguments...});
    }

    static RouteKey key_of(Arguments... arguments) {
        return {win_in(arguments...), call, Rule::of(arguments...).target};
    }

    static void count(const Route& route, Arguments... arguments) {
        const Transfer transfer = Rule::of(arguments...);
        if constexpr (Rule::kind == Kind::rma_sent) {
            route.amount->add({1, transfer.carried});
        } else {
            route.amount->add({1, transfer.fetched});
            if (transfer.carried != 0)
                count_carried(win_in(arguments...), transfer.target, transfer.carried);
        }
    }
};

// `Number` keeps the routes of the operations apart.
template <int Number, typename Rule, auto Member>
void wrap(Module& module) {
    using Function = std::remove_reference_t<decltype(module.*Member)>;
    using Wrapper = Operation<Rule, Member, Number, Function>;
    if (module.*Member == nullptr) return;
    module.*Member = Wrapper::template entry<false>();
    if (is_timing()) module.*Member = Wrapper::template entry<true>();
}

}  // namespace

void wrap_operations(Module& module) {
    wrap<1, Put, &Module::osc_put>(module);
    wrap<2, Put, &Module::osc_rput>(module);
    wrap<3, Put, &Module::osc_accumulate>(module);
    wrap<4, Put, &Module::osc_raccumulate>(module);
    wrap<5, Get, &Module::osc_get>(module);
    wrap<6, Get, &Module::osc_rget>(module);
    wrap<7, GetAccumulate, &Module::osc_get_accumulate>(module);
    wrap<8, GetAccumulate, &Module::osc_rget_accumulate>(module);
    wrap<9, FetchAndOp, &Module::osc_fetch_and_op>(module);
    wrap<10, CompareAndSwap, &Module::osc_compare_and_swap>(module);
}

}  // namespace peerscope
