// The wrapper of one collective routine: the hot path, and below it the rest.
#pragma once

#include <tuple>

#include "coll_monitoring/algorithms.h"
#include "coll_monitoring/rules.h"
#include "coll_monitoring/sinks.h"
#include "ompi/persistent.h"

namespace peerscope {

enum class Form { blocking, nonblocking, persistent };

struct Attribution {
    Cause cause;       // of the messages that the call sends
    bool application;  // it counts as a collective
};

// Whether the application called the binding at `site`, and not ROMIO or peerscope.
bool application_called_binding(Site site);

// Sets up a routine's slot at the application's first call. False if memory ran out.
bool admit_application(Hooks& hooks, Site site, Subject subject, bool on_top);

// Decides who made a call that the hot path did not recognise.
[[gnu::always_inline]] inline Attribution attribute_call(Hooks& hooks, Site site, Subject subject,
                                                         Form form, bool on_top) {
    const MonitoredComm& monitored = *hooks.monitored;
    const bool for_file = monitored.made_by == Purpose::file;
    if (code_at(site).routine == subject.cause && !for_file && application_called_binding(site))
        return {subject.cause, admit_application(hooks, site, subject, on_top)};
    // A blocking collective inside another call is part of it. A nonblocking one may instead be a
    // step of an MPI_Comm_idup or of nonblocking MPI-IO, unless a collective made the communicator.
    if (this_thread.context != 0 &&
        (form == Form::blocking || (monitored.library_own && !for_file)))
        return {this_thread.cause(), false};
    const Caller caller = walk_stack(site, for_file ? Reach::file_routine : Reach::nearest_routine);
    return {cause_of(caller, monitored), false};
}

template <typename Rule, Form TheForm, std::size_t Routine, auto Member, typename Function>
class Wrapper;

template <typename Rule, Form TheForm, std::size_t Routine, auto Member, typename... Arguments>
class Wrapper<Rule, TheForm, Routine, Member, int (*)(Arguments...)> {
public:
    static void install(Hooks& hooks) {
        auto& entry = hooks.table.*Member;
        if (entry == nullptr || entry == ours(hooks)) return;
        hooks.slots[Routine].next = reinterpret_cast<void (*)()>(std::exchange(entry, ours(hooks)));
        hooks.slots[Routine].recent = &no_recent_calls;
    }

private:
    static constexpr Subject subject{Rule::kind, cause_of_routine(Routine), Rule::peers};
    static constexpr CallWord word{CallWord::communicator, subject.cause, subject.cause};

    template <typename Wanted>
    static Wanted argument(Arguments... arguments) {
        return std::get<Wanted>(std::tuple{arguments...});
    }

    static auto ours(const Hooks& hooks) {
        if (!is_timing()) return hot<false, true>;
        return hooks.may_be_rewritten || TheForm != Form::blocking
                   ? hot<true, true>
                   : hot<true, TheForm != Form::blocking>;
    }

    template <bool Times, bool MayBeRewritten>
    static int hot(Arguments... arguments) {
        Hooks& hooks = hooks_of(argument<Comm>(arguments...));
        const Site call = PEERSCOPE_SITE() + this_thread.context;
        if (unlikely(call != hooks.slots[Routine].operations->gate)) {
            // Communicators are set up with these, and a jump would save every register twice.
            if constexpr (TheForm == Form::nonblocking)
                return attributed(PEERSCOPE_SITE(), arguments...);
            this_thread.site = call;  // keeping the site apart would take another register
            return cold(arguments...);
        }
        [[maybe_unused]] Timer* timer = nullptr;
        if constexpr (Times) {
            const std::size_t bucket =
                bucket_of(Rule::size(rules::Sizing{hooks.root}, arguments...));
            const OpenCall recent = hooks.slots[Routine].recent->by_size[bucket];
            timer = this_thread.timer;
            if (unlikely(recent.word.state == CallWord::outside ||
                         timer->call.state != CallWord::outside)) {
                // Or else the site would be kept in a register, of which few are free here.
                std::atomic_signal_fence(std::memory_order_acquire);
                this_thread.site = PEERSCOPE_SITE() + this_thread.context;
                return cold(arguments...);
            }
            count(hooks, arguments...);
            timer->object = argument<Comm>(arguments...);
            timer->open(recent);
            add_to(served_in(*timer, recent.serving).calls, 1);
        } else {
            count(hooks, arguments...);
        }
        this_thread.context = context_of(subject.cause);
        const int status = forward(hooks, {subject.cause, true}, arguments...);
        this_thread.context = 0;
        if constexpr (Times) timer->close();
        const bool is_replaced = MayBeRewritten && hooks.table.*Member != hot<Times, true>;
        return unlikely(is_replaced) ? return_to_top(hooks, status) : status;
    }

    [[gnu::noinline]] static int cold(Arguments... arguments) {
        return attributed(this_thread.site - this_thread.context, arguments...);
    }

    [[gnu::always_inline]] static int attributed(Site site, Arguments... arguments) {
        Hooks& hooks = hooks_of(argument<Comm>(arguments...));
        const bool was_on_top = on_top(hooks);
        const Attribution attribution = attribute_call(hooks, site, subject, TheForm, was_on_top);
        if (attribution.application) count(hooks, arguments...);
        // What the library starts for itself is part of a call that waits by polling.
        const CallWord of_library =
            TheForm == Form::blocking ? word_of(TimeKind::other) : CallWord{};
        const TimedScope scope(attribution.application ? word : of_library,
                               argument<Comm>(arguments...));
        if (attribution.application && scope.has_opened()) {
            note_served(hooks, hooks.slots[Routine],
                        argument<mca_coll_base_module_t*>(arguments...),
                        Rule::size(rules::Sizing{hooks.root}, arguments...));
        }
        const Context outer = std::exchange(this_thread.context, context_of(attribution.cause));
        const int status = forward(hooks, attribution, arguments...);
        this_thread.context = outer;
        return was_on_top && !on_top(hooks) ? return_to_top(hooks, status) : status;
    }

    static bool on_top(const Hooks& hooks) { return hooks.table.*Member == ours(hooks); }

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
            Plan plan(hooks.monitored->tags, attribution.cause, {first_tag, comm->c_nbc_tag + 1});
            CountLater sink(hooks, subject, plan);
            if (attribution.application) Rule::count(sink, arguments...);
            Persistent<Plan>::wrap(*argument<Request*>(arguments...), *hooks.monitored,
                                   std::move(plan));
            return status;
        }
    }
};

}  // namespace peerscope
