// Blocking and nonblocking sends: the hot path.
#include "ompi/first_probe.h"
#include "ompi/rank_time.h"
#include "ompi/timer.h"
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

using Mode = mca_pml_base_send_mode_t;

// A short cut past origin_of() for a message of the communicator's latest nonblocking collective.
[[gnu::always_inline]] inline const Route* route_by_tag(Comm comm, int peer, int tag, Bytes bytes) {
    if (!is_nonblocking_tag(tag) || may_be_set_up_tag(tag)) return nullptr;
    const MonitoredComm* monitored = known_to_thread(comm);
    if (monitored == nullptr || monitored->outer != nullptr) return nullptr;
    const Subject subject{Kind::internal, monitored->tags.recent_cause_of(tag), peer};
    const RouteKey key = key_of(monitored->account, subject);
    const Route* route = this_thread.routes.first_probe(key);
    if (!RouteIndex::matches(*route, key)) return nullptr;
    this_thread.timer->count_served(subject.cause, bytes);
    return route;
}

// For the short cut: r10 = the bytes, and Route::count_message() on the route in rax.
#define FIND_BYTES "movq %c[type_size](%%rdx), %%r10\n imulq %%rsi, %%r10\n"
#define COUNT_MESSAGE                  \
    PEERSCOPE_ADD_MESSAGE              \
    "leaq 1(%%r10,%%r10), %%r10\n"     \
    "bsrq %%r10, %%r10\n"              \
    "movq %c[payload](%%rax), %%r11\n" \
    "addq $1, (%%r11,%%r10,8)\n"

// `Rest` is nothing for send, and the request for isend.
template <typename... Rest>
struct Send {
    static constexpr bool blocks = sizeof...(Rest) == 0;
    static constexpr CallWord post = word_of(TimeKind::post);
    static inline int (*next)(const void*, std::size_t, Type, int, int, Mode, Comm,
                              Rest...) = nullptr;

    static int hot(const void* buffer, std::size_t count, Type type, int peer, int tag, Mode mode,
                   Comm comm, Rest... rest) {
        const RouteKey key{comm, PEERSCOPE_SITE() + this_thread.context, peer};
        // The short cut in assembly has made the first probe already.
        const Route* route = this_thread.routes.first_probe(key);
        const Bytes bytes = bytes_of(count, type);
        if (PEERSCOPE_SHORT_CUTS || unlikely(!RouteIndex::matches(*route, key))) {
            route = route_by_tag(comm, peer, tag, bytes);
        } else {
            this_thread.timer->count_served(this_thread.cause(), bytes);
        }
        if (unlikely(route == nullptr)) {
            this_thread.site = PEERSCOPE_SITE();
            return cold(buffer, count, type, peer, tag, mode, comm, rest...);
        }
        route->count_message(bytes);
        if (this_thread.timer->is_inside()) {
            return next(buffer, count, type, peer, tag, mode, comm, rest...);
        }
        const TimedScope timed = open_timer(route->word, comm, peer, tag);
        return next(buffer, count, type, peer, tag, mode, comm, rest...);
    }

    static TimedScope open_timer(CallWord blocking, Comm comm, int peer, int tag) {
        // What a nonblocking collective sends from a poll outside our wrappers has no word.
        return TimedScope(blocks && blocking.state != CallWord::outside ? blocking : post, comm,
                          peer, tag);
    }

    [[gnu::noinline]] static int cold(const void* buffer, std::size_t count, Type type, int peer,
                                      int tag, Mode mode, Comm comm, Rest... rest) {
        const Site site = this_thread.site;
        const Bytes bytes = bytes_of(count, type);
        const bool needs_word = blocks && !this_thread.timer->is_inside();
        const TimedScope timed =
            open_timer(needs_word ? blocking_send(site) : post, comm, peer, tag);
        if (mode != MCA_PML_BASE_SEND_BUFFERED) {
            count_send(site, comm, peer, tag, bytes);
            return next(buffer, count, type, peer, tag, mode, comm, rest...);
        }
        // This is the one send that a correct program may see fail: its buffer can be full. It is
        // counted afterwards, under a site that the hot path never asks for.
        const int status = next(buffer, count, type, peer, tag, mode, comm, rest...);
        if (status == OMPI_SUCCESS) count_send(site - 1, comm, peer, tag, bytes);
        return status;
    }

#if PEERSCOPE_SHORT_CUTS
    // A miss with a negative tag may be a nonblocking collective's.
    static inline auto* const on_negative_tag = hot;
    static inline auto* const on_miss = cold;

    // rsi is the count, rdx the type, ecx the peer, r8d the tag; the stack holds the site, then
    // the communicator.
    template <bool Times>
    PEERSCOPE_NAKED static int entry(const void* /*buffer*/, std::size_t /*count*/, Type /*type*/,
                                     int /*peer*/, int /*tag*/, Mode /*mode*/, Comm /*comm*/,
                                     Rest... /*rest*/) {
        // clang-format off
        asm(PEERSCOPE_FIND_THREAD
            "movq (%%rsp), %%r10\n"
            "addq %%fs:%c[context](%%r11), %%r10\n"
            "leal (%%r10,%%rcx), %%eax\n"
            "addl 8(%%rsp), %%eax\n"
            PEERSCOPE_FIRST_PROBE
            "cmpq %%r10, %c[call](%%rax)\n"
            "jne 1f\n"
            "movq 8(%%rsp), %%r10\n"
            PEERSCOPE_MATCH_OR_MISS
            ".if %c[times]\n"
            PEERSCOPE_FIND_TIMER
            "cmpb $0, (%%r11)\n"
            "jne 3f\n"
            ".if %c[blocks]\n"
            "movq %%r10, %c[noted](%%r11)\n"
            "movl %%ecx, %c[noted_peer](%%r11)\n"
            "movl %%r8d, %c[tag](%%r11)\n"
            "movl %c[route_word](%%rax), %%r10d\n"
            "movq %%r10, (%%r11)\n"
            ".else\n"
            "movq %[word], (%%r11)\n"
            ".endif\n"
            PEERSCOPE_NEXT_SERIAL
            ".if %c[saved]\n pushq %%r11\n" PEERSCOPE_STACK_MOVED("8") ".endif\n"
            FIND_BYTES COUNT_MESSAGE
            PEERSCOPE_TIMED_CALL("%[next]")
            "3: movzwl %c[row](%%r11), %%r10d\n"
            "addq %%r10, %%r11\n"
            FIND_BYTES
            "addq $1, %c[unserved] + %c[messages](%%r11)\n"
            "addq %%r10, %c[unserved] + %c[bytes](%%r11)\n"
            ".else\n" FIND_BYTES ".endif\n"
            COUNT_MESSAGE
            "jmp *%[next]\n"
            "1: testl %%r8d, %%r8d\n"
            "jns 2f\n"
            "jmp *%[negative_tag]\n"
            "2:" PEERSCOPE_FIND_THREAD
            "movq (%%rsp), %%r10\n"
            "movq %%r10, %%fs:%c[site](%%r11)\n"
            "jmp *%[miss]\n"
            :
            : PEERSCOPE_PROBE_OPERANDS, [context] "i"(offsetof(ThreadState, context)),
              [site] "i"(offsetof(ThreadState, site)), [next] "m"(next), [miss] "m"(on_miss),
              [negative_tag] "m"(on_negative_tag), [times] "i"(int{Times}),
              PEERSCOPE_TIMER_OPERANDS(post, 1 + sizeof...(Rest)), [blocks] "i"(int{blocks}),
              [noted] "i"(offsetof(Timer, object)), [noted_peer] "i"(offsetof(Timer, peer)),
              [tag] "i"(offsetof(Timer, tag)), [route_word] "i"(offsetof(Route, word)),
              [row] "i"(offsetof(Timer, serving) + offsetof(Serving, offset)),
              [unserved] "i"(offsetof(Timer, unserved)));
        // clang-format on
    }
#else
    template <bool Times>
    static constexpr auto entry = hot;
#endif
};

template <typename Wrapper, typename Function>
void wrap(Function& entry) {
    Wrapper::next = std::exchange(entry, Wrapper::template entry<false>);
    if (is_timing()) entry = Wrapper::template entry<true>;
}

}  // namespace

void wrap_sends() {
    wrap<Send<>>(mca_pml.pml_send);
    wrap<Send<Request*>>(mca_pml.pml_isend);
}

}  // namespace peerscope
