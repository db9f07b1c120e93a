#include "tools/profiler/listeners/phase_every/phase_every.h"

#include <cinttypes>

#include "common/base/mutex.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/messages.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

class PhaseEvery;
PhaseEvery* the_listener = nullptr;

class PhaseEvery final : public Listener {
public:
    PhaseEvery(Routine routine, std::uint64_t period) : routine_(routine), period_(period) {}

    bool start() override {
        begin_next();
        return true;
    }

    [[nodiscard]] Handler handler_for(const RoutineInfo& routine) const override {
        if (!same_text(routine.name, info_of(routine_).name)) return nullptr;
        return [](Call& call) {
            call.proceed();
            if (is_recording()) the_listener->count_call();
        };
    }

    void save(Record& /*record*/) override {
        if (calls_ > 0) return;
        add_caveat("%s was never called, so it cut no phases.", info_of(routine_).name);
    }

private:
    void count_call() {
        const Lock lock(mutex_);
        if (++calls_ % period_ == 0) begin_next();
    }

    void begin_next() const {
        Text name;
        name.format("%s %" PRIu64, info_of(routine_).name, calls_ + 1);
        if (period_ > 1) name.format("-%" PRIu64, calls_ + period_);
        set_outermost_phase(name.c_str());
    }

    Mutex mutex_;
    Routine routine_;
    std::uint64_t period_;
    std::uint64_t calls_ = 0;
};

}  // namespace

Listener* make_phase_every() {
    const char* setting = text_of(Option::phase_every);
    if (setting == nullptr) return nullptr;
    const char* colon = std::strchr(setting, ':');
    const auto period = parse_count(colon == nullptr ? "1" : colon + 1);
    if (!period || *period == 0) {
        warn("PEERSCOPE_PHASE_EVERY must be like MPI_Allreduce:100, not \"%s\". It is ignored.",
             setting);
        return nullptr;
    }
    Text name;
    name.append(setting, std::strcspn(setting, ": "));
    const auto routine = parse_routine(name.c_str(), Option::phase_every);
    return the_listener = routine ? create<PhaseEvery>(*routine, *period) : nullptr;
}

}  // namespace peerscope::shim
