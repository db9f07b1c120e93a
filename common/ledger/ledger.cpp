#include "common/ledger/ledger.h"

#include "common/ledger/shared_memory.h"

namespace peerscope {

Ledger::~Ledger() {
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
    GroupBlock** block = groups_.find_or_add(group.id());
    if (block == nullptr) return {};
    if (*block == nullptr) {
        *block = live_.add(GroupBlock{group.run_count()}, group.begin(),
                           group.run_count() * sizeof(Run));
    }
    return *block == nullptr ? Group{} : (*block)->group();
}

Account* Ledger::open(const Group& local, const Group& remote, int own_position) {
    const Change change(*this);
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
    account->peers_ = remote.id() == no_group ? stored_local : stored_remote;
    return accounts_[spare_ids_.pop_back() - 1] = account;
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
    for (const Account::Live& live : account->live_) settle(*account, live);
    account->live_ = {};
    if (!freed) return;
    CommunicatorInfo& info = *account->info_;
    info.flags |= CommunicatorInfo::freed;
    Account** twin =
        freed_.find_or_add({info.local, info.remote, hash_text(info.name.data(), info.flags)});
    if (twin == nullptr) return;
    if (*twin == nullptr) {
        *twin = account;
    } else {
        merge(account, **twin);
    }
}

void Ledger::merge(Account* from, Account& into) {
    from->settled_.for_each(
        [&](const auto& /*key*/, TrafficCounter* counter) { move(counter, into); });
    ++into.info_->instances;
    accounts_[from->id() - 1] = nullptr;
    spare_ids_.push_back(from->id());
    live_.remove(from->info_);
    destroy(from);
}

TrafficCounter* Ledger::allocate_counter(const Account& account, Subject subject) {
    if (account.identify_ != nullptr) account.identify_(account.communicator_, *account.info_);
    if (subject.peer >= 0) {
        const WorldRank rank = account.peers_[subject.peer];
        subject.peer = rank == foreign ? other_job - subject.peer : rank;
    }
    return live_.add(TrafficCounter{{}, totals_layer, account.id(), subject});
}

Sizes* Ledger::sizes_for(Recorder& recorder, Subject subject) {
    if (subject.kind != Kind::user && subject.kind != Kind::internal) {
        return &recorder.discarded_sizes_;
    }
    const Subject key{subject.kind == Kind::user ? Kind::user_sizes : Kind::internal_sizes, 0,
                      std::max(subject.peer, other_job)};
    Histogram** histogram = recorder.histograms_.find_or_add(key);
    if (histogram != nullptr && *histogram == nullptr) *histogram = live_.add(Histogram{key, {}});
    if (histogram == nullptr || *histogram == nullptr) return &recorder.discarded_sizes_;
    return &(*histogram)->sizes;
}

Route* Ledger::add_route(Recorder& recorder, Account& account, const RouteKey& key,
                         Subject subject) {
    const Change change(*this);
    if (!account.live_.reserve(account.live_.size() + 1)) return nullptr;
    Route* route = recorder.routes_.add(key);
    if (route == nullptr) return nullptr;
    TrafficCounter* counter =
        subject.kind == Kind::uncounted ? nullptr : allocate_counter(account, subject);
    route->amount = counter == nullptr ? &recorder.discarded_ : &counter->amount;
    route->sizes =
        counter == nullptr ? &recorder.discarded_sizes_ : sizes_for(recorder, counter->subject);
    account.live_.push_back({route, counter});
    return route;
}

Amount* Ledger::add_counter(Account& account, Subject subject) {
    const Change change(*this);
    if (!account.live_.reserve(account.live_.size() + 1)) return nullptr;
    TrafficCounter* counter = allocate_counter(account, subject);
    if (counter == nullptr) return nullptr;
    account.live_.push_back({nullptr, counter});
    return &counter->amount;
}

void Ledger::drop_routes(Account& account, const void* object) {
    const Change change(*this);
    account.live_.erase_if([&](const Account::Live& live) {
        if (live.route == nullptr || live.route->object.load(std::memory_order_relaxed) != object) {
            return false;
        }
        settle(account, live);
        return true;
    });
}

void Ledger::settle(Account& account, const Account::Live& live) {
    if (live.route != nullptr) live.route->object.store(nullptr, std::memory_order_relaxed);
    if (live.counter != nullptr) move(live.counter, account);
}

void Ledger::move(TrafficCounter* counter, Account& to) {
    const Amount amount = counter->amount.read();
    if (Amount* sum = amount.empty() ? nullptr : settled(to, counter->layer, counter->subject)) {
        sum->add(amount);
    }
    if (counter->layer >= first_phase_layer) --phase_counters_;
    arena_of(counter->layer).remove(counter);
}

Amount* Ledger::settled(Account& account, Layer layer, Subject subject) {
    const Account::SettledKey key{layer, subject};
    if (TrafficCounter** known = account.settled_.find(key)) return &(*known)->amount;
    const CommunicatorId id = &account == &sizes_ ? no_communicator : account.id();
    TrafficCounter* counter = arena_of(layer).add(TrafficCounter{{}, layer, id, subject});
    if (counter == nullptr) return nullptr;
    if (!account.settled_.set(key, counter)) {
        arena_of(layer).remove(counter);
        return nullptr;
    }
    if (layer >= first_phase_layer) ++phase_counters_;
    return &counter->amount;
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
