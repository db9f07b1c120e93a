// One MPI call on the critical path: its thread's clock stops, clocks leave and arrive along its
// edges, and the time until the latest of those is waiting.
#pragma once

#include "common/base/immortal.h"
#include "tools/profiler/listeners/critical_path/clocks.h"
#include "tools/profiler/listeners/critical_path/delays.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/critical_path/inbox.h"
#include "tools/profiler/listeners/critical_path/stretches.h"
#include "tools/profiler/listeners/critical_path/waits.h"
#include "tools/profiler/listeners/observed_path.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {

inline Immortal<Inbox> inbox PEERSCOPE_HIDDEN;

// What to add to this process's clock to get the time that all ranks share.
inline std::atomic<Nanoseconds> clock_offset PEERSCOPE_HIDDEN{0};

// By routine, while the clocks run.
inline std::array<std::int64_t, routine_count> calls_followed PEERSCOPE_HIDDEN;

struct FollowedCall {
    // An event up to `since` keeps the call from nothing. Few calls fill in the other members.
    // NOLINTNEXTLINE(*-member-init,*.UninitializedObject)
    PEERSCOPE_INLINE FollowedCall(Call& followed, ThreadClock& own, Nanoseconds since)
        : call(followed),
          clock(own),
          awaited(since + clock_offset.load(std::memory_order_relaxed)) {}

    Call& call;
    ThreadClock& clock;
    // The latest event that the call has waited for, on the shared clock, and its rank.
    Nanoseconds awaited;
    WorldRank awaited_rank = 0;

    // If it has waited long enough to be followed back: the paths of this thread and of that event.
    std::int32_t has_paths = 0;
    union {
        Path own_path;
    };
    union {
        Path late_path;
    };

    // The call's communicator or window, if its members can all name it.
    [[nodiscard]] PEERSCOPE_INLINE Communicator* communicator() const {
        return is_followed(call.communicator) ? call.communicator : nullptr;
    }

    PEERSCOPE_INLINE static bool is_followed(const Communicator* communicator) {
        return communicator != nullptr && communicator->is_agreed &&
               !communicator->reaches_other_job;
    }

    // The thread's path as it was when the call began.
    PEERSCOPE_INLINE void depart(Path& path) const {
        clock.copy_length_to(path);
        path.when = call.start + clock_offset.load(std::memory_order_relaxed);
        path.rank = job().rank;
    }

    PEERSCOPE_INLINE void send(const Envelope& to, std::uint32_t question = 0) const {
        inbox->channel.send(to.peer, [&](ClockMessage& message) PEERSCOPE_INLINE_LAMBDA {
            depart(message.path);
            message.context = to.context;
            message.tag = to.tag;
            message.question = question;
        });
    }

    PEERSCOPE_INLINE void wait_for(const Path& path) {
        if (path.when <= awaited) return;
        if (path.when - awaited >= shortest_delay) keep_paths(path);
        awaited = path.when;
        awaited_rank = path.rank;
    }

    [[gnu::noinline]] void keep_paths(const Path& late) {
        if (std::exchange(has_paths, 1) == 0) clock.copy_length_to(own_path);
        late_path.length = late.length;
        late_path.copy_shares_of(late);
    }

    PEERSCOPE_INLINE void follow_back(Nanoseconds waited) const {
        if (has_paths != 0) add_delay(own_path, late_path, waited);
    }

    PEERSCOPE_INLINE void depend_on(const Path& path) {
        wait_for(path);
        clock.merge_length(path);
    }

    // Calls use(message) with the envelope's oldest clock, and removes it. False if there is none.
    template <typename Use>
    PEERSCOPE_INLINE bool receive(const Envelope& from, Expected expected, Use use) const {
        call.is_delayed = true;
        const Inbox::Found found = inbox->find(from, expected);
        if (PEERSCOPE_LIKELY(found.message != nullptr)) {
            use(*found.message);
            inbox->remove(from, found);
            return true;
        }
        if (expected != Expected::sent || inbox->channel.may_be_in_flight(from.peer))
            inbox->discard(from);
        return false;
    }

    PEERSCOPE_INLINE void depend_on(const Envelope& from, Expected expected) {
        receive(from, expected, [this](const ClockMessage& message) PEERSCOPE_INLINE_LAMBDA {
            depend_on(message.path);
        });
    }
};

// A nonblocking or persistent operation, kept with its request. These come with the ModelLock.
class Operation : public RequestState {
public:
    // Just before MPI starts a persistent one.
    virtual void begin(FollowedCall& /*followed*/) {}
    // If a call has completed several: for all of them, before any of them is finished.
    virtual void learn(const Status& /*status*/) {}
    virtual void finish(FollowedCall& /*followed*/, const Status& /*status*/) {}
    // Before the application cancels or frees the request.
    virtual void cancel() {}
    virtual void disown(FollowedCall& /*followed*/) {}
    // MPI has failed to start or complete it.
    virtual void fail() {}

protected:
    ~Operation() = default;
};

// The base of steps that have no before().
struct NothingBefore {};

// Steps has before(FollowedCall&) and after(FollowedCall&), which get the ModelLock.
template <typename Steps, bool polls = false>
struct Follow {
    static constexpr bool is_chain = false;
    static constexpr Following following() { return Following::pending; }

    template <typename Rest>
    PEERSCOPE_INLINE static void handle(Call& call, Rest rest) {
        ThreadClock* clock = PEERSCOPE_UNLIKELY(Busy::already()) ? nullptr : own_clock();
        if (PEERSCOPE_UNLIKELY(clock == nullptr)) {
            note(Gap::lost_clock);
            return rest.proceed();
        }
        FollowedCall followed(call, *clock, polls ? polling_since(call) : call.start);
        Steps steps;
        {
            const Busy busy;
            if (PEERSCOPE_UNLIKELY(call.start >= own_state.next_beat)) {
                rest.is_nested() ? skip_beats(*clock, call.start)
                                 : end_stretch(*clock, {call.site, rest.routine()}, call.start);
            }
            clock->turn_to(Activity::in_mpi, call.start);
            if constexpr (!std::is_base_of_v<NothingBefore, Steps>) {
                const ModelLock lock(rest.needs_lock());
                steps.before(followed);
            }
        }
        rest.run();
        const Busy busy;
        const ModelLock lock(rest.needs_lock());
        if (PEERSCOPE_UNLIKELY(!call.succeeded())) note(Gap::failed_call);
        steps.after(followed);
        // Taking in a clock is no useful work.
        const Nanoseconds when = rest.end();
        const Nanoseconds awaited = followed.awaited - clock_offset.load(std::memory_order_relaxed);
        const bool has_waited = awaited > call.start;
        if (PEERSCOPE_LIKELY(clocks_are_running.load(std::memory_order_relaxed))) {
            ++calls_followed[index_of(rest.routine())];
            if (polls) followed.follow_back(add_poll(call, awaited, followed.awaited_rank));
            if (!polls && has_waited) {
                followed.follow_back(add_wait(call, awaited, followed.awaited_rank));
            }
            if (!polls) own_state.polling.in_mpi = 0;
        }
        // An event from the future shows that this host's clock has fallen behind.
        if (has_waited && PEERSCOPE_UNLIKELY(awaited > when)) clock_offset += awaited - when;
        clock->leave_mpi(awaited, when);
        own_state.last_call.address = call.site;
        own_state.last_call.routine = rest.routine();
        if (PEERSCOPE_UNLIKELY(when >= own_state.next_beat)) skip_beats(*clock, when);
        if (PEERSCOPE_UNLIKELY(rest.is_nested())) clock->turn_to(Activity::in_mpi, when);
    }
};

template <typename Steps, bool polls = false>
constexpr Handler follow = in_chain<Follow<Steps, polls>>;

template <typename Steps>
Handler follow_or_poll(const RoutineInfo& routine) {
    return routine.polls() ? follow<Steps, true> : follow<Steps>;
}

// After a call on a communicator that is not followed.
inline void note_unfollowed(const Call& call) {
    if (call.succeeded()) note(Gap::other_job);
}

// Each is null for a routine that is not its business.
Handler point_to_point_handler(const RoutineInfo& routine);
Handler collective_handler(const RoutineInfo& routine);
Handler epoch_handler(const RoutineInfo& routine);
Handler request_handler(const RoutineInfo& routine);

ObservedPaths point_to_point_paths(Routine routine);
ObservedPaths request_paths(Routine routine);

// epochs.cpp
void forget_epochs(const Communicator& window);

}  // namespace peerscope::shim::critical
