#include "tools/profiler/listeners/marks.h"

#include "tools/profiler/api/mark.h"
#include "tools/profiler/listeners/listeners.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

// A checkpoint or restart that has begun.
struct Interval {
    Event what;
    const char* name;
    std::atomic<Nanoseconds> began;

    void begin() {
        if (began.exchange(monotonic_clock()) == 0) return;
        add_caveat("peerscope_%s_begin was called twice with no end between; the later one counts.",
                   name);
    }

    void end() {
        if (const Nanoseconds start = began.exchange(0)) {
            announce({what, start, monotonic_clock(), nullptr});
        } else {
            add_caveat("peerscope_%s_end was called with no %s begun, and is ignored.", name, name);
        }
    }
};

Interval checkpoint{Event::checkpoint, "checkpoint", {}};
Interval restart{Event::restart, "restart", {}};

void comment(const char* text) {
    if (!is_running()) return;
    const Ticks when = now();
    for (Listener* listener : listeners()) listener->comment(text, when);
}

}  // namespace

bool is_marked_interval_open() { return checkpoint.began != 0 || restart.began != 0; }

void note_unfinished_marks() {
    for (const Interval* interval : {&checkpoint, &restart}) {
        if (interval->began != 0) add_caveat("A %s began and never ended.", interval->name);
    }
}

}  // namespace peerscope::shim

extern "C" PEERSCOPE_EXPORT void peerscope_profiler_mark(int mark, const char* text,
                                                         std::size_t length) {
    using namespace peerscope::shim;
    peerscope::Text copy;
    if (text != nullptr) copy.append(text, length);
    switch (mark) {
        case PEERSCOPE_PHASE_BEGIN:
            return begin_phase(copy.c_str());
        case PEERSCOPE_PHASE_END:
            return end_phase();
        case PEERSCOPE_COMMENT:
            return comment(copy.c_str());
        case PEERSCOPE_CHECKPOINT_BEGIN:
            return checkpoint.begin();
        case PEERSCOPE_CHECKPOINT_END:
            return checkpoint.end();
        case PEERSCOPE_RESTART_BEGIN:
            return restart.begin();
        case PEERSCOPE_RESTART_END:
            return restart.end();
        default:
            return;
    }
}
