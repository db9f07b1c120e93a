#include "tools/profiler/listeners/trace/thread_trace.h"

namespace peerscope::shim::trace {

PEERSCOPE_THREAD_LOCAL ThreadTrace* this_threads_trace;

// A new thread goes on with the stream of the one whose record it has taken over.
ThreadTrace* find_threads_trace() {
    static Mutex mutex;
    static Immortal<HashMap<std::uint32_t, ThreadTrace*>> by_number;
    const Thread* record = own_thread();
    if (record == nullptr) return nullptr;
    const Lock lock(mutex);
    ThreadTrace** thread = by_number->find_or_add(record->number);
    if (thread == nullptr) return nullptr;
    if (*thread == nullptr) {
        *thread = create<ThreadTrace>(record->number);
        if (*thread != nullptr) trace_file().adopt(&(*thread)->stream());
    }
    return this_threads_trace = *thread;
}

// The run's beginning is published at once, so that a trace cut off in it shows the polling.
void ThreadTrace::add_empty_poll(const Call& call) {
    if (polls_++ == 0) {
        const std::uint32_t routine = definitions->number_of(call.routine);
        Writer(stream_).add(Code::polls_begin).add_time(call.start).add(routine);
    }
    in_polls_ += call.end - call.start;
    last_poll_ended_ = call.end;
}

void ThreadTrace::end_polls() {
    Writer(stream_)
        .add(Code::polls_end)
        .add_time(last_poll_ended_)
        .add(polls_)
        .add_duration(in_polls_);
    polls_ = 0;
    in_polls_ = 0;
}

}  // namespace peerscope::shim::trace
