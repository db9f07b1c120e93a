// Opening the thread's timer for the length of a call into Open MPI.
#pragma once

#include "ompi/openmpi.h"
#include "ompi/rank_time.h"
#include "ompi/thread.h"

namespace peerscope {

// The thread's timer, if a call that begins now is its outermost.
inline Timer* timer_if_outermost() {
    if (unlikely(this_thread.timer->call.state == CallWord::stranger)) lend_timer();
    return this_thread.timer->call.state == CallWord::outside ? this_thread.timer : nullptr;
}

inline void note_envelope(Timer& timer, Comm comm, int peer, int tag) {
    timer.object = comm;
    timer.peer = peer;
    timer.tag = tag;
}

// For paths that are not hot. A word that says `outside` opens nothing.
class TimedScope {
public:
    explicit TimedScope(CallWord word, Comm comm = nullptr, int peer = 0, int tag = 0)
        : timer_(word.state == CallWord::outside ? nullptr : timer_if_outermost()) {
        if (timer_ == nullptr) return;
        note_envelope(*timer_, comm, peer, tag);
        timer_->open(word);
    }
    [[nodiscard]] bool has_opened() const { return timer_ != nullptr; }
    TimedScope(const TimedScope&) = delete;
    TimedScope& operator=(const TimedScope&) = delete;
    ~TimedScope() {
        if (timer_ != nullptr) timer_->close();
    }

private:
    Timer* timer_;
};

// Closes the timer of a test or a probe that Timer::note_poll() has picked. Returns `status`.
int look_at_loop(int status);

// What a rule of Timed need not say.
template <TimeKind Kind, CallWord::State State = CallWord::plain>
struct TimingRule {
    static constexpr TimeKind kind = Kind;
    static constexpr CallWord word = word_of(Kind, State);

    // Leaves in the timer what the call waits for.
    template <typename... Arguments>
    static void note(Timer& /*timer*/, Arguments... /*arguments*/) {}
};

// A rule also has next(arguments...), and for a poll found(arguments...).
template <typename Rule, typename Function>
struct Timed;

template <typename Rule, typename... Arguments>
struct Timed<Rule, int (*)(Arguments...)> {
    static int hot(Arguments... arguments) {
        Timer& timer = *this_thread.timer;
        if (timer.call.state > CallWord::outside) return Rule::next(arguments...);
        if (unlikely(timer.call.state < CallWord::outside)) return first(arguments...);
        Rule::note(timer, arguments...);
        timer.open(Rule::word);
        const int status = Rule::next(arguments...);
        if constexpr (Rule::kind == TimeKind::poll) {
            const bool found = status != OMPI_SUCCESS || Rule::found(arguments...);
            if (unlikely(timer.note_poll(found))) return look_at_loop(status);
        }
        timer.close();
        return status;
    }

    [[gnu::noinline]] static int first(Arguments... arguments) {
        lend_timer();
        return hot(arguments...);
    }
};

// Puts a rule's wrapper in place of `entry`, and keeps the old one as the rule's `next`.
template <typename Rule, typename Function>
void time_calls(Function& entry) {
    if (entry != nullptr) Rule::next = std::exchange(entry, Timed<Rule, Function>::hot);
}

// For the progress engine, which calls it at some of its polls.
int on_progress();

// The waits and tests of requests. mca_pml is the PML component's to wrap.
void wrap_waits();
void unwrap_waits();

// The routines that make and free communicators and windows, which pass through no component.
void wrap_constructors();

}  // namespace peerscope
