#include "tools/profiler/listeners/critical_path/stretches.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/critical_path/longest.h"
#include "tools/profiler/mpi/model_lock.h"
#include "tools/profiler/process/code_address.h"

namespace peerscope::shim::critical {
namespace {

struct Key {
    const void* after;
    const void* before;
    std::uint32_t after_routine;
    std::uint32_t before_routine;
};

struct Stretch {
    Nanoseconds time;
    std::uint32_t number;
    CodeAddress after;
    CodeAddress before;
};

Mutex growing;  // a process may exit in one thread while another is in MPI
Immortal<HashMap<Key, Stretch>> stretches;

[[gnu::noinline]] Stretch* add_stretch(const Key& key) {
    // Now, because a library may be closed before the end.
    const CodeAddress after = locate_once(key.after);
    const CodeAddress before = locate_once(key.before);
    const Lock lock(growing);
    Stretch* stretch = stretches->find_or_add(key);
    if (stretch == nullptr) return nullptr;
    *stretch = {0, static_cast<std::uint32_t>(stretches->size()), after, before};
    return stretch;
}

// The time that the beats up to `when` stand for, without the waiting for a processor.
Nanoseconds take_beats(ThreadClock& clock, Nanoseconds when) {
    discount_processor_wait(clock, when);
    const Nanoseconds late = when - own_state.next_beat;
    const Nanoseconds time = late < 0 ? 0 : late - late % beat + beat;
    own_state.next_beat += time;
    return time - std::exchange(own_state.discounted, 0);
}

}  // namespace

void begin_stretches(const CallSite& after, Nanoseconds when) {
    own_state.last_call = after;
    own_state.next_beat = when;
}

void end_stretch(ThreadClock& clock, const CallSite& before, Nanoseconds when) {
    const bool has_begun = own_state.next_beat != 0;
    const Nanoseconds time = take_beats(clock, when);
    if (!has_begun || time <= 0 || !clocks_are_running.load(std::memory_order_relaxed)) return;
    const CallSite& after = own_state.last_call;
    const Key key{after.address, before.address, static_cast<std::uint32_t>(after.routine),
                  static_cast<std::uint32_t>(before.routine)};
    const ModelLock lock(threads_call_mpi);
    Stretch* stretch = stretches->find(key);
    if (stretch == nullptr && (stretch = add_stretch(key)) == nullptr) return;
    stretch->time += time;
    clock.offer_stretch(stretch->number, time);
}

void skip_beats(ThreadClock& clock, Nanoseconds when) { take_beats(clock, when); }

void save_stretches(Record& record) {
    const std::uint32_t leading = own_state.clock != nullptr ? own_state.clock->stretch() : 0;
    const Lock lock(growing);
    Vector<stored::PathStretchRow> rows;
    stretches->for_each([&](const Key& key, const Stretch& stretch) {
        const auto& [time, number, after, before] = stretch;
        rows.push_back({time, after.offset, before.offset, number, number == leading ? 1U : 0U,
                        record.name(routine_table[key.after_routine].name), record.name(after.file),
                        record.name(after.build_id),
                        record.name(routine_table[key.before_routine].name),
                        record.name(before.file), record.name(before.build_id)});
    });
    add_longest(record, rows);
}

}  // namespace peerscope::shim::critical
