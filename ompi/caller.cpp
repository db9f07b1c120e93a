#include "ompi/caller.h"

#include <unwind.h>

#include "ompi/known_walks.h"
#include "ompi/monitor.h"
#include "ompi/openmpi.h"

namespace peerscope {

OtherCauses other_causes{};

namespace {

// Goes outwards through the library's frames, and never beyond them.
class Walk {
public:
    explicit Walk(Reach reach) : reach_(reach) {}

    // False when the answer is known.
    bool step(const Code& code) {
        seen_ |= code.traits;
        if (binding_ == nullptr && !code.is(Code::binding)) wrapped_ = code.is(Code::own);
        if (!code.is(Code::binding)) return !code.is(Code::outside);
        // Any other routine further out has called the application back, as for an attribute.
        if (binding_ == nullptr || code.purpose == Purpose::file) binding_ = &code;
        return reach_ == Reach::file_routine && code.purpose != Purpose::file &&
               code.purpose != Purpose::window;
    }

    [[nodiscard]] Caller caller() const {
        return {binding_ == nullptr ? other_causes.unknown : binding_->routine,
                binding_ == nullptr ? Purpose::none : binding_->purpose,
                false,
                (seen_ & Code::progress) != 0,
                (seen_ & Code::construction) != 0,
                wrapped_};
    }

private:
    Reach reach_;
    unsigned seen_ = 0;
    bool wrapped_ = false;
    const Code* binding_ = nullptr;
};

// The unwinder offers each frame before it reads it.
[[gnu::noinline]] Caller walk_with_unwinder(Reach reach) {
    Walk walk(reach);
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* state) {
            const bool more = static_cast<Walk*>(state)->step(code_at(_Unwind_GetIP(frame)));
            return more ? _URC_NO_REASON : _URC_END_OF_STACK;
        },
        &walk);
    return walk.caller();
}

std::array<KnownWalks, 2> known_walks;  // for each Reach

KnownWalks& known_for(Reach reach) { return known_walks[static_cast<std::size_t>(reach)]; }

[[maybe_unused, gnu::noinline]] Caller walk_by_rules(Site site, Reach reach, StackFrame frame) {
    Walk walk(reach);
    KnownWalks::Frames frames;
    bool repeatable = true;
    while (true) {
        const Code& code = code_at(frame.address());
        repeatable = repeatable && frames.count < frames.list.size() && code.address != 0;
        if (repeatable) frames.list[frames.count++] = frame;
        if (!walk.step(code)) break;
        if (code.is(Code::no_rule)) return walk_with_unwinder(reach);
        repeatable = repeatable && !code.rule.from_bp;
        frame.leave(code.rule);
    }
    if (repeatable) known_for(reach).remember(site, frames, walk.caller());
    return walk.caller();
}

}  // namespace

void start_identifying_callers() {
    start_identifying_code();
    for (KnownWalks& known : known_walks) known.forget();
    Ledger& names = ledger();
    names.define_cause(fence_cause, "MPI_Win_fence");
    other_causes = {
        names.cause_named("one-sided emulation"),
        names.cause_named("unidentified nonblocking collective"),
        names.cause_named("partitioned set-up"),
        names.cause_named("nonblocking MPI-IO"),
        // With threads, one may take the steps of another's blocking constructor.
        names.cause_named(ompi_mpi_thread_multiple ? "communicator set-up" : "MPI_Comm_idup"),
        names.cause_named("unknown"),
    };
}

Caller walk_stack([[maybe_unused]] Site site, Reach reach) {
#if PEERSCOPE_FRAME_RULES
    const StackFrame frame = PEERSCOPE_CALLING_FRAME();
    const Caller* known = known_for(reach).recall(site, frame);
    return known != nullptr ? *known : walk_by_rules(site, reach, frame);
#else
    return walk_with_unwinder(reach);
#endif
}

}  // namespace peerscope
