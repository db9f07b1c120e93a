// The one counter module: everything that a rank has counted.
//
// The ledger hands out counters and takes them back; counting itself does not involve it. All its
// functions are thread-safe, take a lock, and belong off the hot path. Those that return a pointer
// return null when memory runs out, and every later snapshot then carries a caveat.
#pragma once

#include "common/base/mutex.h"
#include "common/ledger/allowance.h"
#include "common/ledger/changes.h"
#include "common/ledger/labels.h"
#include "common/ledger/snapshot.h"

namespace peerscope {

// Whether the profiler was recording during one of its phases.
enum class Recording : bool { off, on };

// One thread's routes and histograms.
class Recorder {
public:
    Recorder() = default;
    Recorder(const Recorder&) = delete;
    Recorder& operator=(const Recorder&) = delete;
    ~Recorder();

    [[nodiscard]] RouteIndex routes() const { return routes_.index(); }

private:
    friend class Ledger;

    RouteTable routes_;
    HashMap<Subject, WatchedSizes*> histograms_;
    Amount discarded_{};
    Sizes discarded_sizes_{};
};

// Brings a communicator's name and handles up to date.
using Identify = void (*)(void* communicator, CommunicatorInfo& info);

// The ledger's record of one communicator, or of several freed ones.
class Account {
public:
    Account() = default;
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    [[nodiscard]] CommunicatorId id() const { return info_->id; }

    // The remote group of an intercommunicator, otherwise the local one.
    [[nodiscard]] const Group& peers() const { return peers_; }

private:
    friend class Ledger;

    struct Live {
        Route* route;      // null for a counter from add_counter()
        Counter* counter;  // null for a route that counts nothing
        Live* next;
    };
    struct SettledKey {
        Layer layer;
        Subject subject;
    };

    // An empty one, or null.
    Live* add_live(const void* object);

    CommunicatorInfo* info_ = nullptr;
    Identify identify_ = nullptr;
    void* communicator_ = nullptr;
    Group local_;
    Group peers_;
    // By their routes' object, for one communicator may have thousands of windows.
    HashMap<const void*, Live*> live_;
    HashMap<SettledKey, Counter*> settled_;  // written only under the ledger's lock
};

class Ledger {
public:
    // Causes below this are for define_cause().
    static constexpr Cause first_numbered_cause = 128;

    // With `shared`, which must outlive it, another process can read the ledger.
    explicit Ledger(SharedMemory* shared = nullptr)
        : shared_(shared), live_(shared), history_(shared) {}
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;
    ~Ledger();

    // Scales the Allowance, until the first communicator is freed.
    void share_node_with(std::size_t other_ranks);

    // A recorder for the calling thread, until it gives it back. Its counts stay.
    Recorder* borrow_recorder();
    void return_recorder(Recorder* recorder);

    // `remote` is empty for an intracommunicator.
    Account* open(const Group& local, const Group& remote, int own_position);
    void describe(Account& account, const char* name, bool library_own);

    // Nobody can ask a killed rank for names, so the ledger asks now and whenever the account gets
    // a new counter. Null ends that.
    void follow(Account& account, Identify identify, void* communicator);

    // Ends the use of an account and of all its routes and counters. A freed one merges with any
    // earlier one of the same name and members. Past the Allowance, others are folded together.
    void close(Account* account, bool freed);

    // In these two, subject.peer is a position in account.peers() or stands for many.
    // A route for user or internal messages gets `sizes`, and so does an uncounted one. If the
    // key has a route at rest, that one wakes instead.
    Route* add_route(Recorder& recorder, Account& account, const RouteKey& key, Subject subject);
    // A counter that its users never write at the same time. They must mind its gate.
    Counter* add_counter(Account& account, Subject subject);
    void wake(Counter& counter);

    // Ends the account's routes for an object that no thread uses any more. Their counts stay.
    void drop_routes(Account& account, const void* object);

    void define_cause(Cause cause, const char* name);
    Cause cause_named(const char* name);
    void add_caveat(const char* sentence);

    // Room that the collector can read, for as long as the ledger lives: a copy of `bytes`.
    void* add_state(StateKind kind, const void* bytes, std::size_t size);

    Snapshot totals();

    // The traffic since the last flush. Unless `phase` is null it is also added to the stored phase
    // of that name. It costs as much as totals().
    Snapshot flush(const char* phase);

    // Likewise for the traffic since the last cut, whatever was flushed meanwhile. It costs what
    // has changed. `own` is the calling thread's recorder, if it has one.
    void cut(const char* phase, Recording recording, const Recorder* own);

    // The totals without what was cut with recording off. It has no histograms.
    Snapshot recorded();

    // Gives up the stored phases: a layer and a label for each.
    Snapshot take_phases();
    std::size_t stored_phase_counters();

private:
    static constexpr Layer flushed_layer = 1;
    static constexpr Layer unrecorded_layer = 2;
    static constexpr Layer first_phase_layer = 3;

    struct StoredGroup {
        GroupBlock* block;
        std::size_t users;
    };

    // What a counter held, and how much of that had been cut.
    struct Removed {
        Amount amount;
        Amount seen;
    };

    struct FreedKey {
        GroupId local;
        GroupId remote;
        std::uint64_t name_and_flags;
    };

    // Holds the lock, and tells readers in other processes that blocks are changing.
    class Change {
    public:
        explicit Change(Ledger& ledger);
        Change(const Change&) = delete;
        Change& operator=(const Change&) = delete;
        ~Change();

    private:
        Lock lock_;
        SharedMemory* shared_;
    };

    Group store(const Group& group);
    void release(GroupId group);
    Account* add_account(const Group& local, const Group& remote, int own_position);
    void remove_account(Account* account);

    Counter* allocate(const TrafficCounter& content, Watch::Writer writer);
    Counter* allocate_live(const Account& account, Subject subject, Watch::Writer writer);
    WatchedSizes* sizes_for(Recorder& recorder, Subject subject);
    Counter* settled(Account& account, Layer layer, Subject subject);
    void settle(Account& account, Account::Live* first);
    Removed remove(Counter* counter);
    void add(Account& account, Layer layer, Subject subject, const Removed& removed);

    void retire(Account* account);
    Account* fold_by_members(Account& account);
    Account* last_fold(const Account& account);
    Account* open_fold(const Group& local, const Group& remote, int own_position,
                       std::uint32_t flags);
    void merge(Account* from, Account& into, bool is_fold);

    Arena& arena_of(Layer layer) { return layer == totals_layer ? live_ : history_; }
    Account& account_of(CommunicatorId id) {
        return id == no_communicator ? sizes_ : *accounts_[id - 1];
    }
    Snapshot read_live();

    Mutex mutex_;
    SharedMemory* shared_;
    Arena live_;
    Arena history_;  // apart, so that reading the totals does not slow down as phases pile up
    Labels causes_{live_, LabelType::cause, first_numbered_cause};
    Labels caveats_{live_, LabelType::caveat, 1};
    Labels phases_{history_, LabelType::phase, first_phase_layer};
    std::size_t phase_counters_ = 0;
    Changes changes_;
    HashMap<GroupId, StoredGroup> groups_;
    Vector<Account*> accounts_;  // by id, from 1; null where an id is spare
    Vector<CommunicatorId> spare_ids_;
    HashMap<FreedKey, Account*> freed_;
    HashMap<FreedKey, Account*> folds_;
    Allowance allowance_;
    bool has_folded_ = false;  // one of the application's
    Account sizes_;            // holds the history of histograms, which belong to no communicator
    Vector<Recorder*> recorders_;
    Vector<Recorder*> idle_recorders_;
};

}  // namespace peerscope
