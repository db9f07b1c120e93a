// What each thread carries: its routes, the call that it is inside, and its timer.
#pragma once

#include "common/ledger/ledger.h"
#include "common/ledger/timer.h"

namespace peerscope {

// The address to which a wrapper returns. It tells who called: the application through a binding,
// or some part of the library.
using Site = std::uintptr_t;

// A macro, because it must be evaluated in the wrapper's own frame.
#define PEERSCOPE_SITE() reinterpret_cast<::peerscope::Site>(__builtin_return_address(0))

// Causes with fixed numbers. Those of the collectives follow them.
constexpr Cause muted = 1;
constexpr Cause fence_cause = 2;
constexpr Cause first_collective_cause = 3;

// A cause in the form that is added to a site to make RouteKey::call. The top bits, which no
// address uses, keep the sums distinct; the low bits spread them over the buckets.
using Context = std::uint64_t;
constexpr unsigned cause_shift = 48;
constexpr Context context_of(Cause cause) { return cause * ((Context{1} << cause_shift) + 4099); }

// For threads without a timer of their own. Nothing writes to either.
inline Timer stranger{
    {CallWord::stranger, no_activity, no_cause}, {}, 0, nullptr, 0, 0, {}, {}, 0, 0};
inline Timer never_outside{
    {CallWord::plain, no_activity, no_cause}, {}, 0, nullptr, 0, 0, {}, {}, 0, 0};

struct ThreadState {
    RouteIndex routes;
    Context context = 0;  // of the outermost call that a wrapper is waiting for, if any
    Site site = 0;        // handed from a hot path to its cold one, which can then be a tail call
    Recorder* recorder = nullptr;
    Timer* timer = &stranger;  // in shared memory, where it outlasts the process

    [[nodiscard]] Cause cause() const { return static_cast<Cause>(context >> cause_shift); }
};

// Initial-exec, because the general model costs a function call for each access. The plain
// name is for first_probe.h.
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern __thread ThreadState this_thread asm("peerscope_this_thread");

// Makes the thread's sends the work of `cause` for a while, unless a call further out claims them.
class Inside {
public:
    explicit Inside(Cause cause) : outer_(this_thread.context) {
        if (outer_ == 0 || cause == muted) this_thread.context = context_of(cause);
    }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { this_thread.context = outer_; }

private:
    Context outer_;
};

// A callback that leaves a call by longjmp or an exception leaves its context behind. Until the
// thread or MPI ends, that looks like a callback at work. Then this adds a caveat.
void note_abandoned_calls();

// Ledger::add_route() for the calling thread.
Route* add_route(Account& account, const RouteKey& key, Subject subject);

inline RouteKey key_of(const Account& account, Subject subject) {
    return {&account, context_of(subject.cause) + static_cast<Context>(subject.kind) * 257,
            subject.peer};
}

// The calling thread's route for a subject, made if need be; null if memory ran out.
inline Route* route_for(Account& account, Subject subject) {
    const RouteKey key = key_of(account, subject);
    Route* route = this_thread.routes.find(key);
    return route != nullptr ? route : add_route(account, key, subject);
}

}  // namespace peerscope
