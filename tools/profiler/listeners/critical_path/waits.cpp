#include "tools/profiler/listeners/critical_path/waits.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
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
    CodeAddress address;
};

Mutex growing;  // a process may exit in one thread while another is in MPI
Immortal<HashMap<Key, Sum>> sums;

[[gnu::noinline]] Sum* add_sum(const Key& key) {
    // Now, because the library may be closed before the end.
    const CodeAddress address = locate_once(key.site);
    const Lock lock(growing);
    Sum* sum = sums->find_or_add(key);
    if (sum != nullptr) sum->address = address;
    return sum;
}

PEERSCOPE_INLINE Nanoseconds charge_wait(const Call& call, Nanoseconds waited, WorldRank rank) {
    if (waited <= 0 || rank == job().rank) return 0;
    const Key key{call.site, static_cast<std::uint32_t>(call.routine), rank};
    static Key last_key;
    static Sum* sum;
    if (sum == nullptr || std::memcmp(&key, &last_key, sizeof key) != 0) {
        last_key = key;
        if ((sum = sums->find(key)) == nullptr && (sum = add_sum(key)) == nullptr) return 0;
    }
    ++sum->count;
    sum->waited += waited;
    return waited;
}

}  // namespace

Nanoseconds add_wait(const Call& call, Nanoseconds awaited, WorldRank rank) {
    return charge_wait(call, std::min(awaited, call.end) - call.start, rank);
}

Nanoseconds add_poll(const Call& call, Nanoseconds awaited, WorldRank rank) {
    Polling& polling = own_state.polling;
    polling.began = polling_since(call);
    polling.in_mpi += call.end - call.start;
    if (call.found_nothing) return 0;
    const auto [began, in_mpi] = std::exchange(polling, {});
    if (awaited <= began || call.end <= began) return 0;
    // Between the polls the thread has done useful work.
    const double inside = static_cast<double>(in_mpi) / static_cast<double>(call.end - began);
    const auto late = static_cast<double>(std::min(awaited, call.end) - began);
    return charge_wait(call, static_cast<Nanoseconds>(late * inside), rank);
}

void save_waits(Record& record) {
    const Lock lock(growing);
    Vector<stored::PathWaitRow> rows;
    sums->for_each([&](const Key& key, const Sum& sum) {
        const CodeAddress& address = sum.address;
        rows.push_back({sum.waited, sum.count, address.offset, key.on,
                        record.name(routine_table[key.routine].name), record.name(address.file),
                        record.name(address.build_id)});
    });
    record.add(rows);
}

}  // namespace peerscope::shim::critical
