// Calls that start, complete, cancel or free requests.
#include "tools/profiler/listeners/critical_path/followed_call.h"

namespace peerscope::shim::critical {
namespace {

// Calls visit(operation, use) for each of the call's requests that is followed.
template <typename Visit>
PEERSCOPE_INLINE void for_each_operation(const Call& call, Visit visit) {
    for (const RequestUse& use : call.uses()) {
        if (use.request == nullptr || use.request->state == nullptr) continue;
        visit(static_cast<Operation&>(*use.request->state), use);
    }
}

struct CompletingOne : NothingBefore {
    PEERSCOPE_INLINE void after(FollowedCall& followed) {
        const RequestUse& use = *followed.call.requests;
        if (followed.call.request_count == 0 || use.request == nullptr) return;
        if (use.request->state != nullptr) {
            static_cast<Operation*>(use.request->state)->finish(followed, *use.status);
        }
    }
};

struct CompletingMany : NothingBefore {
    PEERSCOPE_INLINE void after(FollowedCall& followed) {
        for_each_operation(followed.call, [](Operation& operation, const RequestUse& use) {
            PEERSCOPE_LIKELY(took_place(use.error)) ? operation.learn(*use.status)
                                                    : operation.fail();
        });
        for_each_operation(followed.call, [&](Operation& operation, const RequestUse& use) {
            operation.finish(followed, *use.status);
        });
    }
};

struct Steering {
    void before(FollowedCall& followed) {
        const Routine routine = followed.call.routine;
        for_each_operation(followed.call, [&](Operation& operation, const RequestUse& /*use*/) {
            if (routine == Routine::Cancel) return operation.cancel();
            routine == Routine::Request_free ? operation.disown(followed)
                                             : operation.begin(followed);
        });
    }

    void after(FollowedCall& followed) {
        if (followed.call.succeeded() || followed.call.routine == Routine::Cancel) return;
        for_each_operation(followed.call, [](Operation& operation, const RequestUse& /*use*/) {
            operation.fail();
        });
    }
};

}  // namespace

Handler request_handler(const RoutineInfo& routine) {
    if (routine.completes_requests()) {
        return routine.has(Role::request_count) ? follow_or_poll<CompletingMany>(routine)
                                                : follow_or_poll<CompletingOne>(routine);
    }
    const bool steers = routine.has(Role::requests) && routine.family != Family::partitioned;
    return steers ? follow<Steering> : nullptr;
}

ObservedPaths request_paths(Routine routine) {
    if (routine == Routine::Wait) return paths_of<Routine::Wait, Follow<CompletingOne>>();
    return routine == Routine::Waitall ? paths_of<Routine::Waitall, Follow<CompletingMany>>()
                                       : ObservedPaths{};
}

}  // namespace peerscope::shim::critical
