// One thread's stream of calls.
#pragma once

#include "tools/profiler/listeners/listener.h"
#include "tools/profiler/listeners/trace/definitions.h"
#include "tools/profiler/listeners/trace/trace_file.h"

namespace peerscope::shim::trace {

class ThreadTrace {
public:
    explicit ThreadTrace(std::uint32_t number) : stream_(static_cast<TraceStream>(number)) {}

    // For a record that is no detail of a call.
    PEERSCOPE_INLINE Stream& after_polls() {
        if (PEERSCOPE_UNLIKELY(polls_ != 0)) end_polls();
        return stream_;
    }
    Stream& stream() { return stream_; }

    PEERSCOPE_INLINE void enter(Routine routine, Ticks when) {
        const auto code = static_cast<std::uint32_t>(Code::enter) + definitions->number_of(routine);
        Writer(after_polls()).add_small(code).add_time(when);
    }

    void add_empty_poll(const Call& call);

private:
    void end_polls();

    std::uint64_t polls_ = 0;  // in the run of empty polls that is going on
    Ticks in_polls_ = 0;
    Ticks last_poll_ended_ = 0;
    Stream stream_;
};

extern PEERSCOPE_THREAD_LOCAL ThreadTrace* this_threads_trace PEERSCOPE_HIDDEN;
ThreadTrace* find_threads_trace();

// Null once tracing has stopped.
PEERSCOPE_INLINE ThreadTrace* tracing_thread() {
    if (PEERSCOPE_UNLIKELY(!trace_file().is_open())) return nullptr;
    return PEERSCOPE_LIKELY(this_threads_trace != nullptr) ? this_threads_trace
                                                           : find_threads_trace();
}

}  // namespace peerscope::shim::trace
