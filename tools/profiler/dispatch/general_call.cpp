#include "tools/profiler/dispatch/gates.h"
#include "tools/profiler/dispatch/lifetime.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {

PEERSCOPE_THREAD_LOCAL Diverted diverted;

namespace {

struct GeneralCall : Call {
    void* next;
    Word (*forward)(void*, const Word*);
    Word result;
    const void* frame;
};

// In place of the call, for a program that only probes for MPI.
Word answer_without_mpi(const Diverted& what, const Word* words) {
    const bool asks_only =
        what.routine == Routine::Initialized || what.routine == Routine::Finalized;
    if (asks_only) *from_word<int*>(words[0]) = 0;
    const int error = asks_only ? MPI_SUCCESS : MPI_ERR_OTHER;
    const int position = info_of(what.routine).fortran_error;
    if (position == absent) return 0;
    if (what.language != Language::c && words[position] != 0) {
        *from_word<int*>(words[position]) = error;
    }
    return to_word(error);
}

// A call inside another lies deeper on the stack.
void notice_abandoned_call(Thread& thread, const void* frame) {
    if (!thread.current.inside || thread.frame == nullptr || frame < thread.frame) return;
    thread.current.inside = false;
    add_caveat("An MPI call was left by an exception or longjmp, and is missing from the times.");
}

bool is_the_applications(const CurrentCall& outer, const Diverted& what) {
    if (!outer.inside) return true;
    // Another tool may pass a Fortran call on to its C twin.
    if (outer.routine == what.routine && outer.language != what.language) return false;
    return !is_library_code(what.site);
}

Word run(const Diverted& what, GeneralCall& call) {
    call.thread = is_running() ? own_thread() : nullptr;
    if (call.thread == nullptr) return call.forward(call.next, call.words);
    Thread& thread = *call.thread;
    if (call.info().has(Role::datatype)) forget_datatype(call.arguments());
    notice_abandoned_call(thread, call.frame);
    const CurrentCall outer = thread.current;
    if (!is_the_applications(outer, what)) return call.forward(call.next, call.words);

    open_for_observing(what.routine, what.language, call.next);
    call.is_nested = outer.inside;
    call.is_delayed = call.found_nothing = false;
    call.invoke = [](Call& own) {
        auto& general = static_cast<GeneralCall&>(own);
        general.result = general.forward(general.next, own.words);
        take_time(own, own.routine);
        take_results(own, own.arguments(), general.result);
    };
    if (!call.is_nested) thread.frame = call.frame;
    observe(call, thread, call.arguments(), [&] { run_listeners(call); });
    if (call.is_nested) {
        thread.current = outer;
        thread.current.since += call.end - call.start;
    } else {
        thread.frame = nullptr;
        thread.current.inside = false;
    }
    return call.result;
}

}  // namespace

Word make_general_call(Word* words, Word (*forward)(void*, const Word*), const void* frame) {
    const Diverted what = diverted;
    const Next next = next_function(what.routine, what.language);
    if (next.function == nullptr) return answer_without_mpi(what, words);
    if (!next.is_open_mpi) return forward(next.function, words);

    GeneralCall call;
    call.routine = what.routine;
    call.language = what.language;
    call.site = what.site;
    call.words = words;
    call.next = next.function;
    call.forward = forward;
    call.frame = frame;
    const RoutineInfo& info = call.info();
    int spare_error = MPI_SUCCESS;
    if (what.language != Language::c && info.fortran_error != absent &&
        words[info.fortran_error] == 0) {
        words[info.fortran_error] = to_word(&spare_error);
    }
    if (info.family != Family::control) return run(what, call);
    before_control_call(call.arguments());
    const Word result = run(what, call);
    after_control_call(call.arguments(), call.arguments().error(result));
    return result;
}

}  // namespace peerscope::shim
