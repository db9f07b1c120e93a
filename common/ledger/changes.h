// Which counters have changed since the last look, at a cost that follows the changes. Not
// thread-safe.
//
// Counting leaves no mark, so a look compares each counter that is awake with what it held before.
// One that stays the same is put to rest: the hot path no longer finds it, and the cold path wakes
// it. A counter that another thread may be about to write stays awake.
#pragma once

#include "common/base/list.h"
#include "common/ledger/routes.h"

namespace peerscope {

struct Watch;

// A counter as the ledger holds it. Snapshots read only the TrafficCounter.
struct Counter : TrafficCounter {
    static constexpr std::uintptr_t resting = 1;

    // For the users of Ledger::add_counter(): a word of their own, by which a hot path knows that
    // it may count. If they find `resting` there, they must call Ledger::wake() first.
    std::uintptr_t gate;
    Watch* watch;  // null outside the totals

    void add(Amount more) { amount.add(more); }
};

// Stands in until there is a counter, so that a hot path needs no test for null.
inline Counter no_counter{};

struct WatchedSizes {
    Histogram& histogram;
    Vector<std::uint64_t> seen{};  // empty until the first look
    std::int64_t missing = 0;      // messages that the counters have shown, and the buckets not yet
    bool is_due = false;
    Link<WatchedSizes> link{};
};

struct Watch {
    // Only the ledger; the thread that holds a route's recorder; or any thread, through the gate.
    enum class Writer : std::uint8_t { ledger, route, gate };

    Counter& counter;
    Writer writer;
    bool is_awake = false;
    std::uint8_t idle_looks = 0;
    std::uint8_t patience = 1;  // the idle looks after which it may rest
    Link<Watch> link{};
    Amount seen{};
    Route* route = nullptr;
    const void* recorder = nullptr;
    WatchedSizes* sizes = nullptr;
};

class Changes {
public:
    // So few cost less to compare than to wake, so none of them rests.
    static constexpr std::size_t always_awake = 64;

    // Gives a new counter its watch. False if memory ran out.
    bool watch(Counter& counter, Watch::Writer writer);

    // Ends a watch. Returns the part of the counter that looks have reported.
    Amount forget(Watch& watch);

    void wake(Watch& watch);

    // Calls visit(communicator, subject, change) for each counter and bucket that has changed.
    // `own` is the calling thread's recorder, and `alone` says that no other thread has one.
    template <typename Visit>
    void look(const void* own, bool alone, Visit visit) {
        for (Watch* next = awake_.first(); next != nullptr;) {
            Watch& watch = *std::exchange(next, next->link.next);
            const Amount change = catch_up(watch);
            if (!change.empty()) visit(watch.counter.communicator, watch.counter.subject, change);
            const bool is_safe = alone || (own != nullptr && watch.recorder == own);
            const bool is_idle = awake_count_ > always_awake && watch.idle_looks >= watch.patience;
            if (watch.writer == Watch::Writer::ledger || (is_safe && is_idle)) rest(watch);
        }
        for (WatchedSizes* next = due_.first(); next != nullptr;) {
            look_at(*std::exchange(next, next->link.next), visit);
        }
    }

    // Whether a counter was written at rest, by a thread that the ledger had never heard of.
    [[nodiscard]] bool came_late() const { return came_late_; }

private:
    static constexpr std::uint8_t most_patience = 64;

    Amount catch_up(Watch& watch) {
        const Amount now = watch.counter.amount.read();
        const Amount change = now.since(std::exchange(watch.seen, now));
        if (!change.empty()) {
            watch.idle_looks = 0;
            expect(watch.sizes, change.messages);
        } else if (watch.idle_looks < most_patience) {
            ++watch.idle_looks;
        }
        return change;
    }

    template <typename Visit>
    void look_at(WatchedSizes& sizes, Visit& visit) {
        const auto& buckets = sizes.histogram.sizes.messages;
        if (!sizes.seen.resize(buckets.size())) return;
        Subject subject = sizes.histogram.subject;
        for (subject.cause = 0; subject.cause < buckets.size(); ++subject.cause) {
            const std::uint64_t now = read_counter(buckets[subject.cause]);
            if (now == sizes.seen[subject.cause]) continue;
            const std::uint64_t more = now - std::exchange(sizes.seen[subject.cause], now);
            sizes.missing -= static_cast<std::int64_t>(more);
            visit(no_communicator, subject, Amount{more, 0});
        }
        // Another thread may be between its counter and its bucket.
        if (sizes.missing > 0) return;
        sizes.is_due = false;
        due_.remove(sizes);
    }

    void expect(WatchedSizes* sizes, std::uint64_t messages);
    void rest(Watch& watch);
    void check_rested(const Watch& watch);

    List<Watch, &Watch::link> awake_;
    std::size_t awake_count_ = 0;
    List<WatchedSizes, &WatchedSizes::link> due_;
    bool came_late_ = false;
};

}  // namespace peerscope
