#include "tools/profiler/listeners/trace/trace.h"

#include <strings.h>

#include <clocale>

#include "tools/profiler/core/agreement.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/listeners/trace/clock_rounds.h"
#include "tools/profiler/listeners/trace/thread_trace.h"
#include "tools/profiler/listeners/trace/trace_file.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

using namespace trace;

struct Unit {
    const char* suffix;
    double factor;
};

constexpr std::array seconds{Unit{"", 1e9}, Unit{"s", 1e9}};
constexpr std::array bytes{Unit{"", 1},    Unit{"B", 1},    Unit{"k", 1e3}, Unit{"kB", 1e3},
                           Unit{"M", 1e6}, Unit{"MB", 1e6}, Unit{"G", 1e9}, Unit{"GB", 1e9}};

template <typename Units>
std::int64_t amount_setting(const char* name, const Units& units, const char* fallback) {
    // The application may have chosen a locale with a decimal comma.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    for (const char* text : {text_setting(name), fallback}) {
        if (text == nullptr) continue;
        char* rest = nullptr;
        const double number = strtod_l(text, &rest, plain);
        rest += std::strspn(rest, " ");
        for (const Unit& unit : units) {
            if (strcasecmp(rest, unit.suffix) != 0 || !(number > 0)) continue;
            return static_cast<std::int64_t>(std::min(number * unit.factor, 1e18));
        }
        warn("The setting %s must be a positive amount such as %s, not \"%s\". It is ignored.",
             name, fallback, text);
    }
    return 0;
}

__thread ThreadTrace* this_threads_trace __attribute__((tls_model("initial-exec")));

class Trace final : public Listener {
public:
    // Not defaulted, which would fill the buffers with zeros and so make them take memory.
    Trace() : made_(monotonic_clock()) {}

    [[nodiscard]] bool needs_monotonic_clock() const override { return true; }
    [[nodiscard]] const char* feature() const override { return "trace 1"; }

    bool start() override {
        const Ticks began = now();
        if (!all_ranks_have(feature(), "the trace")) return false;
        if (!rounds_.start(amount_setting("sync_interval", seconds, "120"))) return false;
        // From here on this rank must take part in every round, whether it can trace or not.
        file_.open(amount_setting("trace_limit", bytes, "500MB"));
        file_.adopt(&phases_);
        file_.adopt(&lifecycle_);
        definitions_.start();
        int level = MPI_THREAD_SINGLE;
        PMPI_Query_thread(&level);
        if (ThreadTrace* thread = tracing_thread()) {
            thread->enter(level == MPI_THREAD_SINGLE ? Routine::Init : Routine::Init_thread, made_);
        }
        measure_clocks(began);
        arrange_last_round();
        return true;
    }

    [[nodiscard]] bool watches(Routine routine) const override {
        const char* name = info_of(routine).name;
        const bool converts =
            std::strstr(name, "2c") != nullptr || std::strstr(name, "2f") != nullptr;
        return !converts && !same_text(name, "MPI_Wtime") && !same_text(name, "MPI_Wtick");
    }

    void before(Call& call) override {
        if (ThreadTrace* thread = tracing_thread()) thread->before(call);
    }

    void after(Call& call) override {
        ThreadTrace* thread = any_thread();
        if (thread == nullptr) return;
        if (file_.is_open()) thread->after(call);
        if (!call.succeeded()) return;
        const Family family = call.info().family;
        if (family == Family::collective) {
            const bool spans_world = thread->communicator(call).spans_world;
            if (rounds_.may_follow(call, spans_world) && rounds_.is_due()) measure_clocks(now());
        } else if (family == Family::communicator || family == Family::window ||
                   call.routine() == Routine::Comm_set_name) {
            thread->follow_communicators(call);
        }
    }

    void phase_changed(PhaseId phase, Ticks when) override {
        if (!file_.is_open()) return;
        phases_.add(Code::phase, phases_.step_to(when));
        phases_.add_text(phase_name(phase));
        phases_.publish();
    }

    void comment(const char* text, Ticks when) override {
        if (ThreadTrace* thread = tracing_thread()) thread->comment(text, when);
    }

    void mark(const LifecycleEvent& event) override {
        if (!file_.is_open() || TraceFile::is_writing()) return;
        const Lifecycle what = event.what;
        const bool is_call = what == Lifecycle::init || what == Lifecycle::finalize;
        if (!is_call && what != Lifecycle::exit && what != Lifecycle::abort) {
            // These may overlap calls and phases, so they have a stream of their own.
            const Lock lock(lifecycle_mutex_);
            return add_lifecycle(lifecycle_, event);
        }
        ThreadTrace* thread = any_thread();
        if (thread == nullptr) return;
        is_call ? thread->leave(event.end) : thread->mark(event);
        what == Lifecycle::finalize ? file_.finish() : file_.store_all();
    }

    void stop(Ticks when) override {
        phase_changed(outside_phases, when);
        if (ThreadTrace* thread = tracing_thread()) thread->enter(Routine::Finalize, when);
        file_.store_all();
    }

private:
    ThreadTrace* tracing_thread() { return file_.is_open() ? any_thread() : nullptr; }

    ThreadTrace* any_thread() {
        if (this_threads_trace == nullptr) this_threads_trace = find_thread();
        return this_threads_trace;
    }

    // A new thread goes on with the stream of the one whose record it has taken over.
    [[gnu::noinline]] ThreadTrace* find_thread() {
        const Thread* record = own_thread();
        if (record == nullptr) return nullptr;
        const Lock lock(threads_mutex_);
        ThreadTrace** thread = threads_.find_or_add(record->number);
        if (thread == nullptr) return nullptr;
        if (*thread == nullptr) {
            *thread = create<ThreadTrace>(definitions_, static_cast<std::int32_t>(record->number));
            if (*thread != nullptr) file_.adopt(&(*thread)->stream());
        }
        return *thread;
    }

    void measure_clocks(Ticks began) {
        const Ticks duration = rounds_.measure(began);
        if (ThreadTrace* thread = tracing_thread()) thread->clock_round(began, duration);
        set_aside(duration);
    }

    // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first, and their callbacks
    // may send what another rank still waits for. A barrier is safe only after them.
    void arrange_last_round() {
        const auto never_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) {
            *copied = 0;
            return int{MPI_SUCCESS};
        };
        const auto last_round = [](MPI_Comm, int, void* self, void*) {
            static_cast<Trace*>(self)->measure_clocks(now());
            static_cast<Trace*>(self)->rounds_.stop();
            return int{MPI_SUCCESS};
        };
        int key = MPI_KEYVAL_INVALID;
        PMPI_Comm_create_keyval(never_copy, last_round, &key, nullptr);
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, this);
        PMPI_Comm_free_keyval(&key);
    }

    Ticks made_;  // at the top of MPI_Init
    TraceFile file_;
    Definitions definitions_;
    ClockRounds rounds_;
    Mutex threads_mutex_;
    HashMap<std::uint32_t, ThreadTrace*> threads_;
    Mutex lifecycle_mutex_;
    Stream lifecycle_{lifecycle_stream};
    Stream phases_{phases_stream};
};

}  // namespace

Listener* make_trace() { return switch_setting("trace") ? create<Trace>() : nullptr; }

}  // namespace peerscope::shim
