#include "tools/profiler/listeners/call_sites/call_sites.h"

#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/code_address.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

// Each thread has its own, so that counting takes no lock.
struct Site {
    Tally tally;
    Routine routine;
    CodeAddress address;
};

struct Key {
    const void* site;
    std::uint32_t routine;
    std::uint32_t thread;
};

Mutex mutex;
Immortal<HashMap<Key, Site*>> sites;

[[gnu::noinline]] Tally* look_up(const Call& call) {
    const Key key{call.site, static_cast<std::uint32_t>(call.routine), call.thread->number};
    const Lock lock(mutex);
    Site** site = sites->find_or_add(key);
    if (site == nullptr) return nullptr;
    // Now, because the library may be closed before the end.
    if (*site == nullptr) *site = create<Site>(Tally{}, call.routine, locate(call.site));
    return *site == nullptr ? nullptr : &(*site)->tally;
}

void count_call(Call& call) {
    call.proceed();
    Thread& thread = *call.thread;
    if (thread.sites == nullptr) thread.sites = create<RecentSites>();
    if (thread.sites == nullptr || !is_recording()) return;
    RecentSite& recent = thread.sites->slot_of(call.site);
    const std::uint64_t key = RecentSite::key_of(call.site, call.routine);
    if (recent.key != key) {
        Tally* tally = look_up(call);
        if (tally == nullptr) return;
        recent = {key, tally};
    }
    recent.tally->add(call.own_duration);
    recent.tally->bytes += call.bytes;
}

class CallSites final : public Listener {
public:
    [[nodiscard]] Handler handler_for(const RoutineInfo& /*routine*/) const override {
        return count_call;
    }
    [[nodiscard]] bool counts_by_site() const override { return true; }

    void save(Record& record) override {
        const TickRate rate;
        Vector<stored::CallSiteRow> rows;
        const Lock lock(mutex);
        sites->for_each([&](const Key& /*key*/, const Site* site) {
            if (site == nullptr) return;
            rows.push_back(site->tally.row<stored::CallSiteRow>(
                rate, site->address.offset, record.name(info_of(site->routine).name),
                record.name(site->address.file), record.name(site->address.build_id), 0U));
        });
        record.add(rows);
    }
};

}  // namespace

Listener* make_call_sites() { return is_on(Option::call_sites) ? create<CallSites>() : nullptr; }

}  // namespace peerscope::shim
