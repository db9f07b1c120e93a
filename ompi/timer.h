// Timing a call into Open MPI: the wrapper that most calls get, and the steps of the slow path.
#pragma once

#include "ompi/openmpi.h"
#include "ompi/rank_time.h"
#include "ompi/thread.h"

namespace peerscope {

// A message of this size takes long enough to copy that its call is worth timing.
constexpr Bytes large_message = 16384;

// Each of these takes the slow path.
void start_call(CallWord word, Turn turn);
int stop_call(int status);  // returns its argument, so that a wrapper can end with it
int stop_poll(int status, bool found);
void note_large_message();
// The thread has left the open call by an exception or a long jump.
void abandon_call();

// Times a scope, unless it is inside another call or its word is 0.
class TimedScope {
public:
    TimedScope(CallWord word, Turn turn) {
        Timer& timer = this_thread.timer;
        if (word == 0 || timer.call != 0 || !is_timing()) return;
        word_ = word;
        timer.open(word);
        if (turn == Turn::out_of_turn || timer.is_due(kind_of(timer.activity()))) {
            start_call(word, turn);
        }
    }
    TimedScope(const TimedScope&) = delete;
    TimedScope& operator=(const TimedScope&) = delete;
    ~TimedScope() {
        if (word_ != 0 && !this_thread.timer.close(word_)) stop_call(0);
    }

private:
    CallWord word_ = 0;
};

// Times a scope that stands for `weight` of its like, chosen by the caller.
class WeightedScope {
public:
    WeightedScope(Activity activity, std::uint64_t weight);
    WeightedScope(const WeightedScope&) = delete;
    WeightedScope& operator=(const WeightedScope&) = delete;
    ~WeightedScope() {
        if (outermost_) stop_call(0);
    }

private:
    bool outermost_;
};

// Makes `call()`, and adds its time if it is sampled or turns out to be long.
template <CallWord Word, typename Call>
[[gnu::always_inline]] inline int inside_call(Call call) {
    Timer& timer = this_thread.timer;
    timer.open(Word);
    const int status = call();
    return unlikely(!timer.close(Word)) ? stop_call(status) : status;
}

// What a rule of Timed need not say.
template <TimeKind Kind, CallWord Bits = 0>
struct TimingRule {
    static constexpr TimeKind kind = Kind;
    static constexpr CallWord word = activity_of(Kind) | Bits;

    // It will return at once, having nothing to wait for.
    template <typename... Arguments>
    static bool is_instant(Arguments... /*arguments*/) {
        return false;
    }
    template <typename... Arguments>
    static bool is_large(Arguments... /*arguments*/) {
        return false;
    }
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
        if (Rule::is_instant(arguments...)) return Rule::next(arguments...);
        if (unlikely(Rule::is_large(arguments...))) return large(arguments...);
        Timer& timer = this_thread.timer;
        if (timer.call != 0) return Rule::next(arguments...);
        if (unlikely(timer.is_due(Rule::kind))) return timed<Turn::due>(arguments...);
        if constexpr (Rule::kind == TimeKind::post) return Rule::next(arguments...);
        if constexpr (Rule::kind != TimeKind::poll) Rule::note(timer, arguments...);
        return inside_call<Rule::word>([&] { return Rule::next(arguments...); });
    }

    [[gnu::noinline]] static int large(Arguments... arguments) {
        note_large_message();
        if (this_thread.timer.call != 0) return Rule::next(arguments...);
        return timed<Turn::out_of_turn>(arguments...);
    }

    template <Turn TheTurn>
    [[gnu::noinline]] static int timed(Arguments... arguments) {
        Rule::note(this_thread.timer, arguments...);
        start_call(Rule::word, TheTurn);
        const int status = Rule::next(arguments...);
        if constexpr (Rule::kind == TimeKind::poll) {
            return stop_poll(status, status != OMPI_SUCCESS || Rule::found(arguments...));
        } else {
            return stop_call(status);
        }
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

}  // namespace peerscope
