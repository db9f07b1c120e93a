// Turns one thread's calls into records. Requests are stored by handle and followed only when the
// trace is read, so a call takes no lock and looks nothing up.
#pragma once

#include "tools/profiler/core/listener.h"
#include "tools/profiler/listeners/trace/definitions.h"
#include "tools/profiler/listeners/trace/stream.h"

namespace peerscope::shim::trace {

void add_lifecycle(Stream& stream, const LifecycleEvent& event);

class ThreadTrace {
public:
    ThreadTrace(Definitions& definitions, std::int32_t number)
        : definitions_(definitions), stream_(number) {}

    void before(const Call& call);
    void after(const Call& call);

    void enter(Routine routine, Ticks when);
    void leave(Ticks when);
    void comment(const char* text, Ticks when);
    void mark(const LifecycleEvent& event);
    void clock_round(Ticks began, Ticks duration);

    // These two go on after tracing has stopped: the clocks' rounds depend on them.
    const Communicator& communicator(const Call& call) { return definitions_.used_by(call, last_); }
    void follow_communicators(const Call& call) { definitions_.follow(call, last_); }

    Stream& stream() { return stream_; }

private:
    void add_empty_poll(const Call& call);
    void end_polls();
    void add_details(const Call& call);
    void add_send(const Call& call);
    void add_receive(const Call& call);
    void add_matched_probe(const Call& call);
    void add_starts(const Call& call);
    void add_completions(const Call& call);
    void add_done(const void* handle, const MPI_Status& status);
    void add_collective(const Call& call);
    void add_access(const Call& call);

    Definitions& definitions_;
    LastUsed last_;
    std::uint64_t polls_ = 0;  // in the run of empty polls that is going on
    Ticks in_polls_ = 0;
    Ticks last_poll_ended_ = 0;
    Stream stream_;
};

}  // namespace peerscope::shim::trace
