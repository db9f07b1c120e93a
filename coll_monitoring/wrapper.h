// The wrapper of one collective routine: the hot path, and below it the rest.
#pragma once

#include <tuple>

#include "coll_monitoring/sinks.h"
#include "ompi/persistent.h"

namespace peerscope {

enum class Form { blocking, nonblocking, persistent };

struct Attribution {
    Cause cause;       // of the messages that the call sends
    bool application;  // it counts as a collective
};

// Decides who made a call that the hot path did not recognise. For the application's it sets up the
// routine's slot.
Attribution attribute_call(Comm comm, Site site, Subject subject, Form form, bool on_top);

template <typename Rule, Form TheForm, std::size_t Routine, auto Member, typename Function>
class Wrapper;

template <typename Rule, Form TheForm, std::size_t Routine, auto Member, typename... Arguments>
class Wrapper<Rule, TheForm, Routine, Member, int (*)(Arguments...)> {
public:
    static void install(Hooks& hooks) {
        auto& entry = hooks.table.*Member;
        if (entry == nullptr || entry == hot) return;
        hooks.slots[Routine].next = reinterpret_cast<void (*)()>(std::exchange(entry, hot));
    }

private:
    static constexpr Subject subject{Rule::kind, cause_of_routine(Routine), Rule::peers};

    template <typename Wanted>
    static Wanted argument(Arguments... arguments) {
        return std::get<Wanted>(std::tuple{arguments...});
    }

    static int hot(Arguments... arguments) {
        Hooks& hooks = hooks_of(argument<Comm>(arguments...));
        if (unlikely(PEERSCOPE_SITE() + this_thread.context !=
                     hooks.slots[Routine].operations->gate)) {
            this_thread.site = PEERSCOPE_SITE();
            return cold(arguments...);
        }
        count(hooks, arguments...);
        this_thread.context = context_of(subject.cause);
        const int status = forward(hooks, {subject.cause, true}, arguments...);
        this_thread.context = 0;
        return unlikely(!on_top(hooks)) ? return_to_top(hooks, status) : status;
    }

    [[gnu::noinline]] static int cold(Arguments... arguments) {
        Comm comm = argument<Comm>(arguments...);
        Hooks& hooks = hooks_of(comm);
        const bool was_on_top = on_top(hooks);
        const Attribution attribution =
            attribute_call(comm, this_thread.site, subject, TheForm, was_on_top);
        if (attribution.application) count(hooks, arguments...);
        const Context outer = std::exchange(this_thread.context, context_of(attribution.cause));
        const int status = forward(hooks, attribution, arguments...);
        this_thread.context = outer;
        return was_on_top && !on_top(hooks) ? return_to_top(hooks, status) : status;
    }

    static bool on_top(const Hooks& hooks) { return hooks.table.*Member == hot; }

    // coll/han gives up on a communicator in mid-call, by writing other functions into the table.
    [[gnu::noinline]] static int return_to_top(Hooks& hooks, int status) {
        if (!hooks.covered) wrap_collectives(hooks);
        return status;
    }

    [[gnu::always_inline]] static void count(Hooks& hooks, Arguments... arguments) {
        if constexpr (TheForm != Form::persistent) {
            CountNow sink(hooks, subject, hooks.slots[Routine].operations->amount);
            Rule::count(sink, arguments...);
        }
    }

    [[gnu::always_inline]] static int forward(Hooks& hooks, Attribution attribution,
                                              Arguments... arguments) {
        const auto next = reinterpret_cast<int (*)(Arguments...)>(hooks.slots[Routine].next);
        if constexpr (TheForm == Form::blocking) {
            return next(arguments...);
        } else if constexpr (TheForm == Form::nonblocking) {
            Comm comm = argument<Comm>(arguments...);
            hooks.monitored->tags.begin(attribution.cause, comm->c_nbc_tag);
            const int status = next(arguments...);
            hooks.monitored->tags.end(comm->c_nbc_tag);
            return status;
        } else {
            Comm comm = argument<Comm>(arguments...);
            const int first_tag = comm->c_nbc_tag;
            const int status = next(arguments...);
            if (status != OMPI_SUCCESS) return status;
            Plan plan(
                hooks.monitored->tags.pin(attribution.cause, {first_tag, comm->c_nbc_tag + 1}));
            CountLater sink(hooks, subject, plan);
            if (attribution.application) Rule::count(sink, arguments...);
            Persistent<Plan>::wrap(*argument<Request*>(arguments...), *hooks.monitored,
                                   std::move(plan));
            return status;
        }
    }
};

}  // namespace peerscope
