#include "tools/profiler/listeners/lifecycle/timing.h"

#include <strings.h>

#include <ctime>

#include "common/base/mutex.h"
#include "common/base/output.h"
#include "tools/profiler/listeners/lifecycle/checkpoint_files.h"
#include "tools/profiler/listeners/lifecycle/suspension.h"
#include "tools/profiler/process/job.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

constexpr int most_ranks_that_all_print = 16;
constexpr Nanoseconds millisecond = 1'000'000;

constexpr std::array event_names{"init",   "checkpoint", "restart", "suspend",
                                 "resume", "finalize",   "exit",    "abort"};

bool lasts(Event what) {
    return what != Event::resume && what != Event::exit && what != Event::abort;
}

double milliseconds(Nanoseconds time) { return static_cast<double>(time) / millisecond; }

// The C library's calendar takes a lock. While the process ends, the time zone is the one last
// seen, and the date is worked out here.
std::tm local_time(std::time_t seconds) {
    static long zone_offset = 0;
    std::tm parts{};
    if (!is_ending()) {
        zone_offset = localtime_r(&seconds, &parts)->tm_gmtoff;
        return parts;
    }
    constexpr int day = 24 * 3600;
    constexpr std::array month_days{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    seconds += zone_offset;
    parts.tm_hour = static_cast<int>(seconds % day / 3600);
    parts.tm_min = static_cast<int>(seconds % 3600 / 60);
    parts.tm_sec = static_cast<int>(seconds % 60);
    parts.tm_mday = static_cast<int>(seconds / day) + 1;
    for (int months = 70 * 12;; ++months) {
        parts.tm_year = months / 12;
        parts.tm_mon = months % 12;
        const bool has_leap_day = parts.tm_mon == 1 && parts.tm_year % 4 == 0;
        const int length = month_days[parts.tm_mon] + (has_leap_day ? 1 : 0);
        if (parts.tm_mday <= length) return parts;
        parts.tm_mday -= length;
    }
}

void print(const stored::LifecycleRow& row, const char* file) {
    const std::tm date = local_time(row.time / (1000 * millisecond));
    Text line;
    line.format("%d-%02d-%02d %02d:%02d:%02d", 1900 + date.tm_year, date.tm_mon + 1, date.tm_mday,
                date.tm_hour, date.tm_min, date.tm_sec);
    line.format(".%03d rank %d %s at %.3f ms since %s",
                static_cast<int>(row.time / millisecond % 1000), job().rank, event_names[row.event],
                milliseconds(row.elapsed), event_names[row.origin]);
    if (row.duration >= 0) line.format(", took %.3f ms", milliseconds(row.duration));
    if (file != nullptr) line.append(": ").append_escaped(file);
    say("%s", line.c_str());
}

class Timing final : public Listener {
public:
    explicit Timing(bool all_print) : all_print_(all_print) {}

    bool start() override {
        watch_for_suspension();
        return true;
    }

    // Each event is stored at once: a job that checkpoints is often one that gets killed.
    void mark(const LifecycleEvent& event) override {
        const Lock lock(mutex_);
        if (event.what == Event::init) origin_time_ = event.end;
        const Nanoseconds at = event.what == Event::init ? event.end : event.start;
        Record record;
        const stored::LifecycleRow row{wall_clock() - (monotonic_clock() - at),
                                       at - origin_time_,
                                       lasts(event.what) ? event.end - event.start : -1,
                                       static_cast<std::uint32_t>(event.what),
                                       static_cast<std::uint32_t>(origin_),
                                       record.name(event.file == nullptr ? "" : event.file),
                                       0};
        if (event.what == Event::restart && event.end > origin_time_) {
            origin_ = Event::restart;
            origin_time_ = event.end;
        }
        if (all_print_ || job().ranks <= most_ranks_that_all_print || job().rank == 0) {
            print(row, event.file);
        }
        record.add(row);
        record.store();
    }

    void save(Record& /*record*/) override { note_unclosed_checkpoint_files(); }

private:
    bool all_print_;
    Mutex mutex_;
    Event origin_ = Event::init;
    Nanoseconds origin_time_ = 0;
};

}  // namespace

Listener* make_timing() {
    const char* setting = text_of(Option::timing);
    const bool all_print = setting != nullptr && strcasecmp(setting, "all") == 0;
    return is_on(Option::timing) || times_checkpoint_files() ? create<Timing>(all_print) : nullptr;
}

}  // namespace peerscope::shim
