#include "common/ledger/tag_log.h"

#include <limits>

#include "common/base/memory.h"

namespace peerscope {
namespace {

constexpr auto acquire = std::memory_order_acquire;
constexpr auto release = std::memory_order_release;
constexpr TagRange no_tags{-1, 0};
constexpr std::int32_t open_end = std::numeric_limits<std::int32_t>::min();

}  // namespace

void TagLog::Entry::set(Cause new_cause, TagRange new_range) {
    range.store(no_tags, release);
    cause.store(new_cause, release);
    range.store(new_range, release);
}

TagLog::~TagLog() { std::free(ring_.load(acquire)); }

void TagLog::append(Cause cause, TagRange range) {
    if (ring_.load(acquire) == nullptr) {
        // Not cleared, so that only the entries in use take memory.
        auto* ring = static_cast<Entry*>(checked(std::malloc(capacity * sizeof(Entry))));
        if (ring == nullptr) return;
        ring_.store(ring, release);
    }
    const std::size_t appended = appended_.load(acquire);
    Entry& entry = ring_.load(acquire)[appended % capacity];
    entry.set(cause, range);
    newest_.store(&entry, release);
    appended_.store(appended + 1, release);
}

void TagLog::begin(Cause cause, int next_tag) {
    // The range stays open during the call, since another thread may already send for it.
    Entry* entry = newest();
    if (entry != nullptr && entry->cause.load(acquire) == cause) {
        const TagRange range = entry->range.load(acquire);
        if (range.low == next_tag + 1) {
            entry->range.store({range.high, open_end}, release);
            return;
        }
    }
    append(cause, {next_tag, open_end});
}

void TagLog::end(int next_tag) {
    Entry* entry = newest();
    if (entry == nullptr) return;
    const std::int32_t high = entry->range.load(acquire).high;
    if (next_tag <= high) {
        entry->range.store({high, next_tag + 1}, release);
    } else {
        // The tags ran out, and began again from the top.
        append(entry->cause.load(acquire), {-1, next_tag + 1});
    }
}

void TagLog::pin(Cause cause, TagRange range) {
    const Lock lock(pins_mutex_);
    for (std::int64_t tag = range.low; tag <= range.high; ++tag) {
        Pin* pin = pins_.find_or_add(static_cast<std::int32_t>(tag));
        if (pin != nullptr) *pin = {cause, pin->holders + 1};
    }
    has_pins_ = pins_.size() != 0;
}

void TagLog::unpin(TagRange range) {
    const Lock lock(pins_mutex_);
    for (std::int64_t tag = range.low; tag <= range.high; ++tag) {
        Pin* pin = pins_.find(static_cast<std::int32_t>(tag));
        if (pin != nullptr && --pin->holders == 0) pins_.erase(static_cast<std::int32_t>(tag));
    }
    has_pins_ = pins_.size() != 0;
}

Cause TagLog::pinned_cause_of(int tag) const {
    const Lock lock(pins_mutex_);
    const Pin* pin = pins_.find(tag);
    return pin == nullptr ? no_cause : pin->cause;
}

Cause TagLog::cause_of(int tag, Cause forgotten) const {
    const Cause pinned = has_pins_.load(acquire) ? pinned_cause_of(tag) : no_cause;
    if (pinned != no_cause) return pinned;
    const std::size_t appended = appended_.load(acquire);
    const Entry* ring = ring_.load(acquire);
    for (std::size_t age = 1; age <= appended; ++age) {
        if (age > capacity) return forgotten;
        const Entry& entry = ring[(appended - age) % capacity];
        const TagRange range = entry.range.load(acquire);
        if (range.holds(tag)) return entry.cause.load(acquire);
        if (tag < range.low && range.low <= range.high && range.high != -1) return no_cause;
    }
    return no_cause;
}

}  // namespace peerscope
