// What becomes of a freed communicator's account. It merges with one of the same name and members,
// or else is kept while the allowance lasts. After that it is folded, and only its name is lost:
//
// - A uniform collective is the same for any order of the members, so the first few sets of members
//   get a fold each, in which it remains one counter. Other collectives stay beside it.
// - All else goes into a last fold, which has no peers. There it takes a counter for each peer.
#include "common/ledger/ledger.h"

namespace peerscope {
namespace {

constexpr const char* fold_name = "(further communicators)";
constexpr std::size_t most_folds_by_members = 16;

// Empty if memory ran out.
Group sorted(const Group& group, GroupBuilder& builder) {
    Vector<WorldRank> members;
    if (group.size() == 0 || !members.resize(group.size())) return {};
    group.for_each([&](int position, WorldRank rank) { members[position] = rank; });
    std::sort(members.begin(), members.end());
    for (const WorldRank rank : members) builder.add(rank);
    return builder.finish();
}

bool is_collective(Kind kind) {
    return kind == Kind::one_to_all || kind == Kind::all_to_one || kind == Kind::all_to_all;
}

}  // namespace

void Ledger::share_node_with(std::size_t other_ranks) {
    const Lock lock(mutex_);
    if (freed_.size() == 0) allowance_ = Allowance(other_ranks + 1);
}

void Ledger::retire(Account* account) {
    CommunicatorInfo& info = *account->info_;
    info.flags |= CommunicatorInfo::freed;
    const FreedKey key{info.local, info.remote, hash_text(info.name.data(), info.flags)};
    if (Account** twin = freed_.find(key)) return merge(account, **twin, false);

    const bool library_own = (info.flags & CommunicatorInfo::library_own) != 0;
    const std::size_t runs = std::max(account->local_.run_count(), account->peers_.run_count());
    std::size_t counters = 0;
    account->settled_.for_each([&](const Account::SettledKey& settled, Counter* /*counter*/) {
        counters += settled.layer == totals_layer ? 1 : 0;
    });
    if (allowance_.take(library_own, runs, counters)) {
        freed_.set(key, account);
        return;
    }
    if (!library_own && !std::exchange(has_folded_, true)) {
        Text caveat;
        caveat.format(
            "Only the first %zu freed communicators that differ in name or members are listed, or "
            "fewer if they are large or a node has many ranks. The later ones are counted together "
            "as \"%s\", whatever their names. Totals and matrices over all communicators are "
            "exact.",
            Allowance::most_kept, fold_name);
        caveats_.number_of(caveat.c_str());
    }
    Account* fold = fold_by_members(*account);
    if (fold == nullptr) fold = last_fold(*account);
    if (fold != nullptr) merge(account, *fold, true);
}

Account* Ledger::fold_by_members(Account& account) {
    bool is_uniform = false;
    bool has_scan = false;
    account.settled_.for_each([&](const Account::SettledKey& key, Counter* /*counter*/) {
        is_uniform = is_uniform || key.subject.peer == every_peer;
        has_scan = has_scan || key.subject.peer == later_ranks;
    });
    if (!is_uniform && !has_scan) return nullptr;

    const CommunicatorInfo& info = *account.info_;
    GroupBuilder local_builder;
    GroupBuilder remote_builder;
    const Group local = sorted(account.local_, local_builder);
    const Group remote = info.remote == no_group ? Group{} : sorted(account.peers_, remote_builder);
    if (local.id() == no_group || (remote.id() == no_group) != (info.remote == no_group) ||
        std::max(local.run_count(), remote.run_count()) > most_runs_for_everyone ||
        (has_scan && local.id() != info.local)) {
        return nullptr;
    }
    if (Account** known = folds_.find({local.id(), remote.id(), info.flags})) return *known;
    if (folds_.size() >= most_folds_by_members) return nullptr;
    const WorldRank own = account.local_[info.own_position];
    int own_position = 0;
    local.for_each([&](int /*position*/, WorldRank rank) { own_position += rank < own ? 1 : 0; });
    return open_fold(local, remote, own_position, info.flags);
}

Account* Ledger::last_fold(const Account& account) {
    GroupBuilder builder;
    builder.add(account.local_[account.info_->own_position]);
    const Group own = builder.finish();
    const std::uint32_t flags = account.info_->flags | CommunicatorInfo::spelled_out;
    Account** known = folds_.find({own.id(), no_group, flags});
    return known != nullptr ? *known : open_fold(own, {}, 0, flags);
}

Account* Ledger::open_fold(const Group& local, const Group& remote, int own_position,
                           std::uint32_t flags) {
    Account* fold = add_account(local, remote, own_position);
    if (fold == nullptr) return nullptr;
    CommunicatorInfo& info = *fold->info_;
    std::strncpy(info.name.data(), fold_name, info.name.size() - 1);
    info.flags = flags;
    info.instances = 0;
    folds_.set({local.id(), remote.id(), flags}, fold);
    return fold;
}

void Ledger::merge(Account* from, Account& into, bool is_fold) {
    const bool spell_out = (into.info_->flags & CommunicatorInfo::spelled_out) != 0;
    from->settled_.for_each([&](const Account::SettledKey& key, Counter* counter) {
        const Removed removed = remove(counter);
        Subject subject = key.subject;
        // Otherwise each fold by members would have a counter for each of its peers.
        Account* last = is_fold && !is_collective(subject.kind) ? last_fold(*from) : nullptr;
        if (last != nullptr) return add(*last, key.layer, subject, removed);
        if (spell_out && stands_for_many(subject.peer)) {
            subject.peer = nobody;
            for_each_peer(*from->info_, from->peers_, key.subject.peer,
                          [&](int position, WorldRank rank) {
                              add(into, key.layer,
                                  {subject.kind, subject.cause, peer_of(position, rank)}, removed);
                              // Only a collective that had peers has used its buffer.
                              subject.peer = every_peer;
                          });
        }
        add(into, key.layer, subject, removed);
    });
    ++into.info_->instances;
    remove_account(from);
}

}  // namespace peerscope
