// Which call each of a communicator's nonblocking tags belongs to.
//
// A nonblocking collective sends most of its messages later, from inside whatever call happens to
// make progress. They carry a tag that the collective drew when it began, so the tag gives the
// cause.
//
// Collectives on one communicator begin one at a time, so there is one writer. Any thread may look
// up. Only the tags of persistent collectives need a lock.
#pragma once

#include <atomic>

#include "common/base/hash_map.h"
#include "common/base/mutex.h"
#include "common/ledger/counters.h"

namespace peerscope {

// Tags count down from `high`; both ends are included.
struct alignas(8) TagRange {
    std::int32_t high;
    std::int32_t low;

    [[nodiscard]] bool holds(int tag) const { return low <= tag && tag <= high; }
};

class TagLog {
public:
    TagLog() = default;
    TagLog(const TagLog&) = delete;
    TagLog& operator=(const TagLog&) = delete;
    ~TagLog();

    // Around a call that draws tags, with the communicator's next tag at each moment.
    void begin(Cause cause, int next_tag);
    void end(int next_tag);

    // A persistent collective keeps its tags until it is freed.
    void pin(Cause cause, TagRange range);
    void unpin(TagRange range);

    // no_cause for a tag that was drawn without us, `forgotten` for one older than the log.
    [[nodiscard]] Cause cause_of(int tag, Cause forgotten) const;

    // A short cut to cause_of() for the tags of the newest entry. Otherwise no_cause.
    [[nodiscard]] Cause recent_cause_of(int tag) const {
        const Entry* entry = newest();
        const bool holds = entry != nullptr && !has_pins_.load() && entry->range.load().holds(tag);
        return holds ? entry->cause.load() : no_cause;
    }

    // Consecutive calls of one routine share an entry, so a collective is forgotten only if it is
    // still under way after this many changes of routine.
    static constexpr std::size_t capacity = 1024;

private:
    struct Entry {
        std::atomic<TagRange> range;
        std::atomic<Cause> cause;

        void set(Cause new_cause, TagRange new_range);
    };

    struct Pin {
        Cause cause;
        std::uint32_t holders;  // several, once the tags have run out and begun again
    };

    [[nodiscard, gnu::noinline]] Cause pinned_cause_of(int tag) const;
    void append(Cause cause, TagRange range);
    [[nodiscard]] Entry* newest() const { return newest_.load(std::memory_order_acquire); }

    std::atomic<Entry*> ring_{nullptr};
    std::atomic<Entry*> newest_{nullptr};
    std::atomic<std::size_t> appended_{0};
    std::atomic<bool> has_pins_{false};
    mutable Mutex pins_mutex_;
    mutable HashMap<std::int32_t, Pin> pins_;
};

}  // namespace peerscope
