#include "tools/profiler/listeners/call_sites/call_sites.h"

#include "common/base/mutex.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/listeners/call_sites/place.h"
#include "tools/profiler/listeners/profile/profile.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

struct SiteRow {
    StoredTally tally;
    std::uint64_t address;
    std::uint32_t routine;
    std::uint32_t file;
    std::uint32_t build_id;
    std::uint32_t zero;
};

struct Key {
    const void* code;
    std::uint64_t routine;
};

struct Site {
    Tally tally;
    Place place;
};

// Threads mostly get one each, so that they do not wait for each other.
struct Shard {
    Mutex mutex;
    HashMap<Key, Site> sites;
};

class CallSites final : public Listener {
public:
    [[nodiscard]] bool watches(Routine /*routine*/) const override { return true; }

    void after(Call& call) override {
        if (!is_recording()) return;
        Shard& shard = shards_[call.thread().number % shards_.size()];
        const Lock lock(shard.mutex);
        Site* site = shard.sites.find_or_add({call.site(), index_of(call.routine())});
        if (site == nullptr) return;
        // Now, because the library may be closed before the end.
        if (site->tally.calls == 0) site->place = place_of(call.site());
        site->tally.add(call.own_duration());
        site->tally.bytes += call.bytes();
    }

    void save(Record& record) override {
        const TickRate rate;
        Vector<SiteRow> rows;
        for (Shard& shard : shards_) {
            const Lock lock(shard.mutex);
            shard.sites.for_each([&](const Key& key, const Site& site) {
                rows.push_back({stored(site.tally, rate), site.place.address,
                                record.name(routine_table[key.routine].name),
                                record.name(site.place.file), record.name(site.place.build_id), 0});
            });
        }
        record.add_section(Section::call_sites, rows);
    }

private:
    std::array<Shard, 16> shards_;
};

}  // namespace

Listener* make_call_sites() { return switch_setting("call_sites") ? create<CallSites>() : nullptr; }

}  // namespace peerscope::shim
