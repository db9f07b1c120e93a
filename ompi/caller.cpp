#include "ompi/caller.h"

#include <unwind.h>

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
        if (!code.is(Code::binding)) return !code.is(Code::outside);
        // Any other routine further out has called the application back, as for an attribute.
        if (binding_ == nullptr || code.purpose == Purpose::file) binding_ = &code;
        return reach_ == Reach::file_routine && code.purpose != Purpose::file;
    }

    [[nodiscard]] Caller caller() const {
        return {binding_ == nullptr ? no_cause : binding_->routine,
                binding_ == nullptr ? Purpose::none : binding_->purpose, false,
                (seen_ & Code::progress) != 0, (seen_ & Code::construction) != 0};
    }

private:
    Reach reach_;
    unsigned seen_ = 0;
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

}  // namespace

void start_identifying_callers() {
    start_identifying_code();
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

Caller walk_stack(Reach reach) {
#if PEERSCOPE_FRAME_RULES
    Walk walk(reach);
    for (StackFrame frame = PEERSCOPE_CALLING_FRAME();;) {
        const Code& code = code_at(frame.address());
        if (!walk.step(code)) return walk.caller();
        if (code.is(Code::no_rule)) break;
        frame.leave(code.rule);
    }
#endif
    return walk_with_unwinder(reach);
}

}  // namespace peerscope
