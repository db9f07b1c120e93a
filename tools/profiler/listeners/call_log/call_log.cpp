#include "tools/profiler/listeners/call_log/call_log.h"

#include <bitset>
#include <cinttypes>

#include "common/base/mutex.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/mpi/requests.h"
#include "tools/profiler/mpi/volume.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

// -1 where there is none, there are several, or it is not known.
struct LoggedMessage {
    WorldRank peer = -1;
    int tag = -1;
    std::int64_t bytes = -1;
};

LoggedMessage logged(const Communicator* communicator, const Message& message, bool has_bytes) {
    return {communicator == nullptr ? no_rank : communicator->world_rank(message.peer), message.tag,
            has_bytes ? static_cast<std::int64_t>(message.bytes) : -1};
}

Message message_in(const Status& status) { return {status.source, status.tag, status.bytes}; }

LoggedMessage message_of(const RequestUse& use) {
    if (use.request == nullptr) return {};
    const Request& request = *use.request;
    const RoutineInfo& maker = info_of(request.routine);
    if (use.status == nullptr || maker.family != Family::receive) {
        return logged(request.communicator, request.message, maker.volume != Volume::none);
    }
    if (use.status->cancelled != 0) return {-1, -1, 0};
    return logged(request.communicator, message_in(*use.status), true);
}

// Several messages have a size, but no one peer or tag.
LoggedMessage sum_of_requests(const Call& call) {
    LoggedMessage sum;
    int count = 0;
    for (const RequestUse& use : call.uses()) {
        if (use.request != nullptr && !use.request->is_active) continue;
        const LoggedMessage one = message_of(use);
        const bool is_known = sum.bytes >= 0 && one.bytes >= 0;
        sum = count++ == 0 ? one : LoggedMessage{-1, -1, is_known ? sum.bytes + one.bytes : -1};
    }
    return sum;
}

LoggedMessage message_of(const Call& call) {
    const RoutineInfo& info = call.info();
    if (info.completes_requests()) return sum_of_requests(call);
    if (!call.succeeded()) return {};
    if (info.family == Family::start) return sum_of_requests(call);
    if (info.volume == Volume::received || (info.family == Family::probe && !call.found_nothing)) {
        return logged(call.communicator, message_in(*call.status), true);
    }
    return logged(call.communicator, addressed_message(call.arguments(), call.bytes),
                  info.volume != Volume::none);
}

using Routines = std::bitset<routine_count>;

class CallLog;
CallLog* the_log = nullptr;

class CallLog final : public Listener {
public:
    explicit CallLog(const Routines& chosen) : chosen_(chosen) {}

    bool start() override {
        follow_communicators();
        for (std::size_t index = 0; index < routine_count; ++index) {
            if (chosen_[index] && routine_table[index].has(Role::requests)) {
                follow_requests(Following::all);
            }
        }
        return true;
    }

    [[nodiscard]] Handler handler_for(const RoutineInfo& routine) const override {
        if (!chosen_[&routine - routine_table.data()]) return nullptr;
        return [](Call& call) {
            call.proceed();
            if (is_recording()) the_log->add(call);
        };
    }

    void phase_changed(PhaseId /*phase*/, Ticks when) override {
        if (began_ == 0) began_ = when;
    }

    void save(Record& record) override {
        const Lock lock(mutex_);
        const TickRate rate;
        Vector<stored::CallLogRow> rows;
        rows.append(rows_.data(), rows_.size());
        for (stored::CallLogRow& row : rows) {
            row.start = rate.nanoseconds(row.start);
            row.duration = rate.nanoseconds(row.duration);
            row.routine = record.name(routine_table[row.routine].name);
        }
        record.add(rows);
        record.add_fact("log_limit", Text().format("%" PRIu64, limit_).c_str());
        record.add_fact("log_left_out", Text().format("%" PRIu64, left_out_).c_str());
    }

private:
    void add(const Call& call) {
        const Lock lock(mutex_);
        if (rows_.size() < limit_) {
            const auto [peer, tag, bytes] = message_of(call);
            if (rows_.push_back({call.start - began_, call.own_duration, peer, tag, bytes,
                                 static_cast<std::uint32_t>(call.routine), call.thread->number})) {
                return;
            }
        }
        ++left_out_;
    }

    Routines chosen_;
    std::uint64_t limit_ = amount_of(Option::log_limit);
    Ticks began_ = 0;

    Mutex mutex_;
    Vector<stored::CallLogRow> rows_;  // in ticks and with a Routine, until they are saved
    std::uint64_t left_out_ = 0;
};

}  // namespace

Listener* make_call_log() {
    const char* setting = text_of(Option::log_calls);
    if (setting == nullptr) return nullptr;
    Routines chosen;
    for_each_word(setting, ", ;", [&](const char* name) {
        if (const auto routine = parse_routine(name, Option::log_calls)) {
            chosen[index_of(*routine)] = true;
        }
    });
    return the_log = chosen.any() ? create<CallLog>(chosen) : nullptr;
}

}  // namespace peerscope::shim
