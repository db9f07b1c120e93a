#include "common/ledger/ledger.h"

#include "common/ledger/shared_memory.h"

namespace peerscope {

Recorder::~Recorder() {
    histograms_.for_each([](Subject /*subject*/, WatchedSizes* sizes) { destroy(sizes); });
}

Account::~Account() {
    live_.for_each([](const void* /*object*/, Live* live) {
        while (live != nullptr) destroy(std::exchange(live, live->next));
    });
}

Account::Live* Account::add_live(const void* object) {
    Live** first = live_.find_or_add(object);
    Live* added = first == nullptr ? nullptr : create<Live>(nullptr, nullptr, *first);
    return added == nullptr ? nullptr : *first = added;
}

Ledger::~Ledger() {
    for (const Chunk& chunk : live_.chunks()) {
        for_each_block(chunk, [](BlockType type, const void* block) {
            if (type == BlockType::counter) destroy(static_cast<const Counter*>(block)->watch);
        });
    }
    for (Account* account : accounts_) destroy(account);
    for (Recorder* recorder : recorders_) destroy(recorder);
}

Ledger::Change::Change(Ledger& ledger) : lock_(ledger.mutex_), shared_(ledger.shared_) {
    if (shared_ != nullptr) ++shared_->header().generation;
}

Ledger::Change::~Change() {
    if (shared_ != nullptr) ++shared_->header().generation;
}

Recorder* Ledger::borrow_recorder() {
    const Lock lock(mutex_);
    if (!idle_recorders_.empty()) return idle_recorders_.pop_back();
    if (!recorders_.reserve(recorders_.size() + 1)) return nullptr;
    auto* recorder = create<Recorder>();
    if (recorder != nullptr) recorders_.push_back(recorder);
    return recorder;
}

void Ledger::return_recorder(Recorder* recorder) {
    const Lock lock(mutex_);
    idle_recorders_.push_back(recorder);
}

Group Ledger::store(const Group& group) {
    if (group.id() == no_group) return {};
    StoredGroup* stored = groups_.find_or_add(group.id());
    if (stored == nullptr) return {};
    if (stored->block == nullptr) {
        stored->block = live_.add(GroupBlock{group.run_count()}, group.begin(),
                                  group.run_count() * sizeof(Run));
    }
    if (stored->block == nullptr) return {};
    ++stored->users;
    return stored->block->group();
}

void Ledger::release(GroupId group) {
    StoredGroup* stored = groups_.find(group);
    if (stored == nullptr || --stored->users > 0) return;
    live_.remove(stored->block);
    groups_.erase(group);
}

Account* Ledger::open(const Group& local, const Group& remote, int own_position) {
    const Change change(*this);
    return add_account(local, remote, own_position);
}

Account* Ledger::add_account(const Group& local, const Group& remote, int own_position) {
    const Group stored_local = store(local);
    const Group stored_remote = store(remote);
    if (stored_local.id() == no_group || stored_remote.id() != remote.id()) return nullptr;
    if (spare_ids_.empty()) {
        if (!spare_ids_.reserve(1) || !accounts_.push_back(nullptr)) return nullptr;
        spare_ids_.push_back(static_cast<CommunicatorId>(accounts_.size()));
    }
    auto* account = create<Account>();
    if (account == nullptr) return nullptr;
    account->info_ = live_.add(
        CommunicatorInfo{spare_ids_.back(), 0, 1, own_position, local.id(), remote.id(), {}});
    if (account->info_ == nullptr) {
        destroy(account);
        return nullptr;
    }
    account->local_ = stored_local;
    account->peers_ = remote.id() == no_group ? stored_local : stored_remote;
    return accounts_[spare_ids_.pop_back() - 1] = account;
}

void Ledger::remove_account(Account* account) {
    release(account->info_->local);
    release(account->info_->remote);
    accounts_[account->id() - 1] = nullptr;
    spare_ids_.push_back(account->id());
    live_.remove(account->info_);
    destroy(account);
}

void Ledger::describe(Account& account, const char* name, bool library_own) {
    const Change change(*this);
    CommunicatorInfo& info = *account.info_;
    std::strncpy(info.name.data(), name, info.name.size() - 1);
    info.flags = library_own ? CommunicatorInfo::library_own : 0;
}

void Ledger::follow(Account& account, Identify identify, void* communicator) {
    const Change change(*this);
    account.identify_ = identify;
    account.communicator_ = communicator;
    account.info_->handle = 0;
    if (identify != nullptr) identify(communicator, *account.info_);
}

void Ledger::close(Account* account, bool freed) {
    const Change change(*this);
    account->live_.for_each(
        [&](const void* /*object*/, Account::Live* first) { settle(*account, first); });
    account->live_ = {};
    if (freed) retire(account);
}

Counter* Ledger::allocate(const TrafficCounter& content, Watch::Writer writer) {
    Counter* counter = arena_of(content.layer).add(Counter{content, 0, nullptr});
    if (counter == nullptr) return nullptr;
    if (content.layer >= first_phase_layer) ++phase_counters_;
    if (content.layer != totals_layer || changes_.watch(*counter, writer)) return counter;
    remove(counter);
    return nullptr;
}

Counter* Ledger::allocate_live(const Account& account, Subject subject, Watch::Writer writer) {
    if (account.identify_ != nullptr) account.identify_(account.communicator_, *account.info_);
    if (subject.peer >= 0) subject.peer = peer_of(subject.peer, account.peers_[subject.peer]);
    return allocate({{}, totals_layer, account.id(), subject}, writer);
}

WatchedSizes* Ledger::sizes_for(Recorder& recorder, Subject subject) {
    if (subject.kind != Kind::user && subject.kind != Kind::internal) return nullptr;
    const Subject key{subject.kind == Kind::user ? Kind::user_sizes : Kind::internal_sizes, 0,
                      std::max(subject.peer, other_job)};
    WatchedSizes** sizes = recorder.histograms_.find_or_add(key);
    if (sizes == nullptr) return nullptr;
    if (Histogram* added = *sizes == nullptr ? live_.add(Histogram{key, {}}) : nullptr) {
        *sizes = create<WatchedSizes>(*added);
    }
    return *sizes;
}

Route* Ledger::add_route(Recorder& recorder, Account& account, const RouteKey& key,
                         Subject subject) {
    const Change change(*this);
    if (Route* resting = recorder.routes().find(key.at_rest())) {
        static_assert(offsetof(TrafficCounter, amount) == 0);
        auto* counter = static_cast<Counter*>(reinterpret_cast<TrafficCounter*>(resting->amount));
        changes_.wake(*counter->watch);
        return resting;
    }
    Account::Live* live = account.add_live(key.object);
    Route* route = live == nullptr ? nullptr : recorder.routes_.add(key);
    if (route == nullptr) return nullptr;
    route->wake(&recorder);
    route->amount = &recorder.discarded_;
    route->sizes = &recorder.discarded_sizes_;
    Counter* counter = subject.kind == Kind::uncounted
                           ? nullptr
                           : allocate_live(account, subject, Watch::Writer::route);
    live->route = route;
    live->counter = counter;
    if (counter == nullptr) return route;
    Watch& watch = *counter->watch;
    watch.route = route;
    watch.recorder = &recorder;
    watch.sizes = sizes_for(recorder, counter->subject);
    route->amount = &counter->amount;
    if (watch.sizes != nullptr) route->sizes = &watch.sizes->histogram.sizes;
    return route;
}

Counter* Ledger::add_counter(Account& account, Subject subject) {
    const Change change(*this);
    Account::Live* live = account.add_live(nullptr);
    if (live == nullptr) return nullptr;
    return live->counter = allocate_live(account, subject, Watch::Writer::gate);
}

void Ledger::wake(Counter& counter) {
    const Lock lock(mutex_);
    changes_.wake(*counter.watch);
}

void Ledger::drop_routes(Account& account, const void* object) {
    const Change change(*this);
    if (Account::Live** first = account.live_.find(object)) settle(account, *first);
    account.live_.erase(object);
}

void Ledger::settle(Account& account, Account::Live* first) {
    for (Account::Live* live = first; live != nullptr; destroy(std::exchange(live, live->next))) {
        if (live->route != nullptr) live->route->object.store(nullptr, std::memory_order_relaxed);
        if (live->counter == nullptr) continue;
        const Subject subject = live->counter->subject;
        add(account, totals_layer, subject, remove(live->counter));
    }
}

Ledger::Removed Ledger::remove(Counter* counter) {
    const Removed removed{counter->amount.read(),
                          counter->watch == nullptr ? Amount{} : changes_.forget(*counter->watch)};
    if (counter->layer >= first_phase_layer) --phase_counters_;
    arena_of(counter->layer).remove(counter);
    return removed;
}

void Ledger::add(Account& account, Layer layer, Subject subject, const Removed& removed) {
    Counter* sum = removed.amount.empty() ? nullptr : settled(account, layer, subject);
    if (sum == nullptr) return;
    if (sum->watch != nullptr) {
        changes_.wake(*sum->watch);
        sum->watch->seen.add(removed.seen);
    }
    sum->add(removed.amount);
}

Counter* Ledger::settled(Account& account, Layer layer, Subject subject) {
    const Account::SettledKey key{layer, subject};
    if (Counter** known = account.settled_.find(key)) return *known;
    const CommunicatorId id = &account == &sizes_ ? no_communicator : account.id();
    Counter* counter = allocate({{}, layer, id, subject}, Watch::Writer::ledger);
    if (counter == nullptr || account.settled_.set(key, counter)) return counter;
    remove(counter);
    return nullptr;
}

void Ledger::define_cause(Cause cause, const char* name) {
    const Change change(*this);
    causes_.define(cause, name);
}

Cause Ledger::cause_named(const char* name) {
    const Change change(*this);
    return static_cast<Cause>(causes_.number_of(name));
}

void Ledger::add_caveat(const char* sentence) {
    const Change change(*this);
    caveats_.number_of(sentence);
}

void* Ledger::add_state(StateKind kind, const void* bytes, std::size_t size) {
    const Change change(*this);
    StateBlock* state_block =
        live_.add(StateBlock{kind, static_cast<std::uint32_t>(size)}, bytes, size);
    return state_block == nullptr ? nullptr : state_block + 1;
}

}  // namespace peerscope
