#include "tools/profiler/listeners/critical_path/waits.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/critical_path/clocks.h"
#include "tools/profiler/process/code_address.h"

namespace peerscope::shim::critical {
namespace {

struct Key {
    const void* site;
    std::uint32_t routine;
    WorldRank on;
};

struct Sum {
    Nanoseconds waited;
    std::int64_t count;
};

Mutex growing;  // a process may exit in one thread while another is in MPI
Immortal<HashMap<Key, Sum>> sums;
Immortal<HashMap<const void*, CodeAddress>> addresses;

[[gnu::noinline]] Sum* add_sum(const Key& key) {
    const Lock lock(growing);
    // Now, because the library may be closed before the end.
    if (addresses->find(key.site) == nullptr) addresses->set(key.site, locate(key.site));
    return sums->find_or_add(key);
}

PEERSCOPE_INLINE void charge_wait(const Call& call, Nanoseconds waited, WorldRank rank) {
    if (waited <= 0 || rank == job().rank) return;
    const Key key{call.site, static_cast<std::uint32_t>(call.routine), rank};
    static Key last_key;
    static Sum* sum;
    if (sum == nullptr || std::memcmp(&key, &last_key, sizeof key) != 0) {
        last_key = key;
        if ((sum = sums->find(key)) == nullptr && (sum = add_sum(key)) == nullptr) return;
    }
    ++sum->count;
    sum->waited += waited;
}

}  // namespace

void add_wait(const Call& call, Nanoseconds awaited, WorldRank rank) {
    charge_wait(call, std::min(awaited, call.end) - call.start, rank);
}

void add_poll(const Call& call, Nanoseconds awaited, WorldRank rank) {
    Polling& polling = own_state.polling;
    if (polling.in_mpi == 0) polling.began = call.start;
    polling.in_mpi += call.end - call.start;
    if (call.found_nothing) return;
    const auto [began, in_mpi] = std::exchange(polling, {});
    if (awaited <= began || call.end <= began) return;
    // Between the polls the thread has done useful work.
    const double inside = static_cast<double>(in_mpi) / static_cast<double>(call.end - began);
    const auto late = static_cast<double>(std::min(awaited, call.end) - began);
    charge_wait(call, static_cast<Nanoseconds>(late * inside), rank);
}

void save_waits(Record& record) {
    const Lock lock(growing);
    Vector<stored::PathWaitRow> rows;
    sums->for_each([&](const Key& key, const Sum& sum) {
        const CodeAddress* known = addresses->find(key.site);
        const CodeAddress address = known != nullptr ? *known : CodeAddress{"", "", 0};
        rows.push_back({sum.waited, sum.count, address.offset, key.on,
                        record.name(routine_table[key.routine].name), record.name(address.file),
                        record.name(address.build_id)});
    });
    record.add(rows);
}

}  // namespace peerscope::shim::critical
