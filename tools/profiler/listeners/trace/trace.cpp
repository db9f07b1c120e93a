#include "tools/profiler/listeners/trace/trace.h"

#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/listeners/trace/calls.h"
#include "tools/profiler/listeners/trace/clock_rounds.h"
#include "tools/profiler/listeners/trace/thread_trace.h"
#include "tools/profiler/mpi/agreement.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

using namespace trace;

void add_lifecycle(Stream& stream, const LifecycleEvent& event) {
    Writer(stream)
        .add(Code::lifecycle)
        .add_time(event.start)
        .add(event.end - event.start, event.what)
        .add_text(event.file == nullptr ? "" : event.file);
}

void name_predefined(MPI_Comm comm, const char* name) {
    if (Communicator* found = find_communicator(*this_thread, comm, true)) {
        definitions->name(*found, name);
    }
}

class Trace final : public Listener {
public:
    // Not defaulted, which would fill the buffers with zeros and so make them take memory.
    Trace() : made_(monotonic_clock()) {}

    [[nodiscard]] bool needs_monotonic_clock() const override { return true; }
    [[nodiscard]] const char* feature() const override { return "trace 2"; }

    bool start() override {
        const Ticks began = now();
        if (!all_ranks_have(feature(), "the trace") || !start_clock_sync()) return false;
        // From here on this rank must take part in every round, whether it can trace or not.
        file_.open(amount_of(Option::trace_limit));
        file_.adopt(&phases_);
        file_.adopt(&lifecycle_);
        follow_communicators();
        name_predefined(MPI_COMM_WORLD, "MPI_COMM_WORLD");
        name_predefined(MPI_COMM_SELF, "MPI_COMM_SELF");
        int level = MPI_THREAD_SINGLE;
        PMPI_Query_thread(&level);
        if (ThreadTrace* thread = tracing_thread()) {
            thread->enter(level == MPI_THREAD_SINGLE ? Routine::Init : Routine::Init_thread, made_);
        }
        start_clock_rounds(began);
        return true;
    }

    [[nodiscard]] Handler handler_for(const RoutineInfo& routine) const override {
        return trace::handler_for(routine);
    }

    [[nodiscard]] ObservedPaths own_paths_for(Routine routine) const override {
        return trace::own_paths_for(routine);
    }

    void phase_changed(PhaseId phase, Ticks when) override {
        if (!file_.is_open()) return;
        Writer(phases_).add(Code::phase).add_time(when).add_text(phase_name(phase));
    }

    void comment(const char* text, Ticks when) override {
        ThreadTrace* thread = tracing_thread();
        if (thread == nullptr) return;
        Writer(thread->after_polls())
            .add(Code::comment)
            .add_time(when)
            .add_text(text)
            .flush_between_calls();
    }

    void mark(const LifecycleEvent& event) override {
        if (!file_.is_open() || TraceFile::is_writing()) return;
        const Event what = event.what;
        const bool is_call = what == Event::init || what == Event::finalize;
        const bool is_end = what == Event::exit || what == Event::abort;
        // These may overlap calls and phases, so they have a stream of their own. A thread that
        // has never called MPI cannot be given one at the end.
        if (!is_call && (!is_end || this_threads_trace == nullptr)) {
            const Lock lock(lifecycle_mutex_);
            add_lifecycle(lifecycle_, event);
            if (is_end) file_.store_all();
            return;
        }
        ThreadTrace* thread = tracing_thread();
        if (thread == nullptr) return;
        if (is_call) {
            Writer(thread->after_polls()).add(Code::leave).add_time(event.end);
        } else {
            add_lifecycle(thread->after_polls(), event);
        }
        what == Event::finalize ? file_.finish() : file_.store_all();
    }

    void stop(Ticks when) override {
        phase_changed(outside_phases, when);
        if (ThreadTrace* thread = tracing_thread()) thread->enter(Routine::Finalize, when);
        file_.store_all();
    }

    void save(Record& /*record*/) override { note_missed_rounds(); }

private:
    Ticks made_;  // at the top of MPI_Init
    TraceFile file_;
    Mutex lifecycle_mutex_;
    Stream lifecycle_{TraceStream::lifecycle};
    Stream phases_{TraceStream::phases};
};

}  // namespace

Listener* make_trace() { return is_on(Option::trace) ? create<Trace>() : nullptr; }

}  // namespace peerscope::shim
