// The path of a call that a listener wants, or that the fast path cannot measure. It gives the same
// profile for any arguments.
#pragma once

#include "tools/profiler/intercept/gate.h"
#include "tools/profiler/listeners/listener.h"
#include "tools/profiler/mpi/resolve.h"

namespace peerscope::shim {

// Tells the collector which call the thread is in, all but since when.
template <typename Given>
PEERSCOPE_INLINE void describe_current_call(CurrentCall& current, const Given& given,
                                            Routine routine, Language language) {
    if (given.has(Role::comm)) {
        current.handle = given.raw_handle(Role::comm);
    } else if (given.has(Role::window)) {
        current.handle = given.raw_handle(Role::window);
    }
    if (given.has(Role::source)) {
        current.peer = given.integer(Role::source);
        current.tag = given.integer(Role::receive_tag);
    } else if (given.has(peer_role(given.info()))) {
        current.peer = given.integer(peer_role(given.info()));
        if (given.has(Role::send_tag)) current.tag = given.integer(Role::send_tag);
    }
    current.routine = routine;
    current.language = language;
    current.inside = true;
}

// The time of reading the clock would be mostly the shim's own, which reads it twice more.
constexpr bool counts_as_mpi(Routine routine) { return routine != Routine::Wtime; }

PEERSCOPE_INLINE Tally& tally_of(Thread& thread, Routine routine) {
    return (*thread.tallies.load(std::memory_order_acquire))[index_of(routine)];
}

// A listener that needs the monotonic clock may spare its own paths the choice.
using ReadClock = Ticks (*)();
template <typename Listeners>
constexpr ReadClock clock_of = now;

// It needs the first fields of the call.
template <ReadClock read = now, typename Given, typename RunListeners>
PEERSCOPE_INLINE void observe(Call& call, Thread& thread, const Given& given, RunListeners run) {
    CallRoom room;
    describe_current_call(thread.current, given, call.routine, call.language);
    resolve_arguments(call, thread, given, room);
    call.start = thread.current.since = read();
    run();
    release_room(call, given, room);
}

// These two follow the routine's return.
template <ReadClock read = now>
PEERSCOPE_INLINE Ticks take_time(Call& call, Routine routine) {
    const Ticks end = call.end = read();
    const Ticks duration = call.own_duration = end - call.thread->current.since;
    tally_of(*call.thread, routine).add(counts_as_mpi(routine) ? duration : 0);
    return end;
}

template <typename Given>
PEERSCOPE_INLINE void take_results(Call& call, const Given& given, Word result) {
    const int error = call.error = given.error(result);
    const Bytes bytes = resolve_results(call, given, error);
    if (given.info().volume != Volume::none) {
        tally_of(*call.thread, routine_of(given.info())).bytes += bytes;
    }
}

// A listener that has paths of its own is a type with a static handle(call, rest). That calls
// rest.proceed() once, or else rest.run() and later rest.end(), which returns the present time.
// This is the rest in a chain of handlers.
struct RestOfChain {
    Call& call;

    [[nodiscard]] Routine routine() const { return call.routine; }
    [[nodiscard]] bool is_nested() const { return call.is_nested; }
    [[nodiscard]] static bool needs_lock() { return threads_call_mpi; }
    PEERSCOPE_INLINE void proceed() const { call.proceed(); }
    PEERSCOPE_INLINE void run() const { call.proceed(); }
    [[nodiscard]] Ticks end() const { return call.is_delayed ? now() : call.end; }
};

template <typename Listener>
void in_chain(Call& call) {
    Listener::handle(call, RestOfChain{call});
}

// The steps compiled for one routine whose gate is open. Both Fortran bindings share them. All its
// arguments are integers or addresses, which travel as words. Listeners::following() is what the
// model follows.
template <Routine which, bool is_fortran, typename Listeners,
          typename = std::make_index_sequence<info_of(which).fortran_error + is_fortran>>
struct ObservedPath;

template <Routine which, bool is_fortran, typename Listeners, std::size_t... position>
struct ObservedPath<which, is_fortran, Listeners, std::index_sequence<position...>> {
    struct Given : KnownArguments<which, is_fortran> {
        using KnownArguments<which, is_fortran>::KnownArguments;
        friend Following following(const Given& /*given*/) { return Listeners::following(); }
        friend bool needs_lock(const Given& /*given*/) { return Rest::needs_lock(); }
    };

    struct Rest {
        Call& call;
        Word* words;

        static constexpr Routine routine() { return which; }
        static constexpr bool is_nested() { return false; }
        static bool needs_lock() { return Listeners::is_chain && threads_call_mpi; }

        PEERSCOPE_INLINE void proceed() const {
            const Word result = forward();
            take_time<clock_of<Listeners>>(call, which);
            take_results(call, Given(words), result);
        }
        PEERSCOPE_INLINE void run() const { take_results(call, Given(words), forward()); }
        [[nodiscard]] PEERSCOPE_INLINE Ticks end() const {
            return take_time<clock_of<Listeners>>(call, which);
        }
        static void invoke(Call& call) { Rest{call, call.words}.proceed(); }

        [[nodiscard]] PEERSCOPE_INLINE Word forward() const {
            using Function = int (*)(decltype(Word{position})...);
            void* next = gate_of(which, is_fortran ? call.language : Language::c).next;
            return to_word(reinterpret_cast<Function>(next)(words[position]...));
        }
    };

    static int enter(decltype(Word{position})... parameters) {
        Thread& thread = *this_thread;
        std::array<Word, sizeof...(position)> words{parameters...};
        int spare_error = MPI_SUCCESS;
        if (is_fortran && words.back() == 0) words.back() = to_word(&spare_error);
        Call call;
        call.routine = which;
        call.language = is_fortran ? diverted.language : Language::c;
        call.is_nested = call.is_delayed = call.found_nothing = false;
        call.site = diverted.site;
        call.thread = &thread;
        call.words = words.data();
        thread.frame = __builtin_dwarf_cfa();
        observe<clock_of<Listeners>>(call, thread, Given(words.data()),
                                     [&]() PEERSCOPE_INLINE_LAMBDA {
                                         Listeners::handle(call, Rest{call, words.data()});
                                     });
        thread.frame = nullptr;
        thread.current.inside = false;
        return call.error;
    }
};

template <Routine routine, typename Listeners>
ObservedPaths paths_of() {
    return {reinterpret_cast<void*>(ObservedPath<routine, false, Listeners>::enter),
            reinterpret_cast<void*>(ObservedPath<routine, true, Listeners>::enter)};
}

}  // namespace peerscope::shim
