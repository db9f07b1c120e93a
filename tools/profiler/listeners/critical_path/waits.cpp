#include "tools/profiler/listeners/critical_path/waits.h"

#include "tools/profiler/core/job.h"

namespace peerscope::shim::critical {
namespace {

struct WaitRow {
    Nanoseconds waited;
    std::int64_t count;
    std::uint64_t address;
    std::int32_t on;
    std::uint32_t routine;
    std::uint32_t file;
    std::uint32_t build_id;
};

bool found_nothing(const Call& call) {
    if (!call.succeeded()) return false;
    return call.routine() == Routine::Testsome ? call.completion_count() == 0 : !call.flag();
}

}  // namespace

void Waits::add(const Call& call, const Path& arrived, Polling& polling) {
    const bool polls = call.has(Role::flag) || call.routine() == Routine::Testsome;
    if (!polls || polling.in_mpi == 0) polling = {call.start(), 0};
    polling.in_mpi += call.end() - call.start();
    if (polls && found_nothing(call)) return;

    const auto [began, in_mpi] = std::exchange(polling, {});
    const Nanoseconds late = std::min(arrived.when, call.end()) - began;
    if (late <= 0 || arrived.rank == job().rank) return;
    Sum* sum =
        sums_.find_or_add({call.site(), static_cast<std::uint32_t>(call.routine()), arrived.rank});
    if (sum == nullptr) return;
    // Now, because the library may be closed before the end.
    if (sum->count++ == 0 && places_.find(call.site()) == nullptr) {
        places_.set(call.site(), place_of(call.site()));
    }
    // Between the polls the thread has done useful work.
    const double inside = static_cast<double>(in_mpi) / static_cast<double>(call.end() - began);
    sum->waited += static_cast<Nanoseconds>(static_cast<double>(late) * inside);
}

void Waits::save(Record& record) {
    Vector<WaitRow> rows;
    sums_.for_each([&](const Key& key, const Sum& sum) {
        const Place* known = places_.find(key.site);
        const Place place = known != nullptr ? *known : Place{"", "", 0};
        rows.push_back({sum.waited, sum.count, place.address, key.on,
                        record.name(routine_table[key.routine].name), record.name(place.file),
                        record.name(place.build_id)});
    });
    record.add_section(Section::path_waits, rows);
}

}  // namespace peerscope::shim::critical
