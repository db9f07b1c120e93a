#include "tools/profiler/listeners/call_log/call_log.h"

#include <bitset>
#include <cinttypes>

#include "common/base/mutex.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/listeners/call_log/envelopes.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

constexpr std::uint64_t default_limit = 10'000;

// A snapshot must stay under 4 GB.
constexpr std::uint64_t highest_limit = 10'000'000;

// In ticks and as a Routine until it is saved.
struct LogRow {
    std::int64_t start;
    std::int64_t duration;
    Envelope envelope;
    std::uint32_t routine;
    std::uint32_t thread;
};

using Routines = std::bitset<routine_count>;

class CallLog final : public Listener {
public:
    CallLog(const Routines& chosen, std::uint64_t limit) : chosen_(chosen), limit_(limit) {
        for (std::size_t routine = 0; routine < routine_count; ++routine) {
            if (chosen[routine] && routine_table[routine].has(Role::requests)) follows_ = true;
        }
    }

    [[nodiscard]] bool watches(Routine routine) const override {
        return chosen_[index_of(routine)] || (follows_ && OpenRequests::concerns(routine));
    }

    void phase_changed(PhaseId /*phase*/, Ticks when) override {
        if (began_ == 0) began_ = when;
    }

    void after(Call& call) override {
        const bool wanted = chosen_[index_of(call.routine())] && is_recording();
        const Lock lock(mutex_);
        if (rows_.size() == limit_) {
            left_out_ += wanted ? 1 : 0;
            return;
        }
        std::optional<Envelope> envelope = follows_ ? requests_.follow(call) : std::nullopt;
        if (!wanted) return;
        if (!envelope) envelope = call.succeeded() ? envelope_of(call) : Envelope{};
        const LogRow row{call.start() - began_, call.own_duration(), *envelope,
                         static_cast<std::uint32_t>(call.routine()), call.thread().number};
        if (!rows_.push_back(row)) ++left_out_;
    }

    void save(Record& record) override {
        const Lock lock(mutex_);
        const TickRate rate;
        Vector<LogRow> rows;
        rows.reserve(rows_.size());
        for (const LogRow& row : rows_) {
            rows.push_back({rate.nanoseconds(row.start), rate.nanoseconds(row.duration),
                            row.envelope, record.name(routine_table[row.routine].name),
                            row.thread});
        }
        record.add_section(Section::call_log, rows);
        record.add_fact("log_limit", Text().format("%" PRIu64, limit_).c_str());
        record.add_fact("log_left_out", Text().format("%" PRIu64, left_out_).c_str());
    }

private:
    Routines chosen_;
    std::uint64_t limit_;
    bool follows_ = false;
    Ticks began_ = 0;

    Mutex mutex_;
    OpenRequests requests_;
    Vector<LogRow> rows_;
    std::uint64_t left_out_ = 0;
};

}  // namespace

Listener* make_call_log() {
    const char* setting = text_setting("log_calls");
    if (setting == nullptr) return nullptr;
    Routines chosen;
    for_each_word(setting, ", ;", [&](const char* name) {
        if (const auto routine = parse_routine(name, "log_calls"))
            chosen[index_of(*routine)] = true;
    });
    const std::uint64_t limit = std::min(count_setting("log_limit", default_limit), highest_limit);
    return chosen.any() ? create<CallLog>(chosen, limit) : nullptr;
}

}  // namespace peerscope::shim
