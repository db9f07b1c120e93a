#include "tools/profiler/listeners/critical_path/delays.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/critical_path/longest.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {
namespace {

struct Key {
    std::int32_t rank;
    std::uint32_t stretch;
};

// Beyond these, a new delay is kept by its rank alone.
constexpr std::size_t most_delays = 16'384;

Mutex growing;  // a process may exit in one thread while another is in MPI
Immortal<HashMap<Key, Nanoseconds>> delays;

[[gnu::noinline]] Nanoseconds* add_sum(const Key& key) {
    const Lock lock(growing);
    return delays->find_or_add({key.rank, delays->size() < most_delays ? key.stretch : 0});
}

}  // namespace

void add_delay(const Path& own, const Path& late, Nanoseconds waited) {
    late.divide_wait(own, job().rank, waited, [](const Share& share, Nanoseconds time) {
        const Key key{share.rank, share.stretch};
        Nanoseconds* sum = delays->find(key);
        if (sum != nullptr || (sum = add_sum(key)) != nullptr) *sum += time;
    });
}

void save_delays(Record& record) {
    const Lock lock(growing);
    Vector<stored::PathDelayRow> rows;
    delays->for_each([&](const Key& key, Nanoseconds time) {
        rows.push_back({time, key.rank, key.stretch});
    });
    add_longest(record, rows);
}

}  // namespace peerscope::shim::critical
