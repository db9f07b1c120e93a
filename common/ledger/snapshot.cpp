#include "common/ledger/snapshot.h"

#include <limits>
#include <tuple>

namespace peerscope {
namespace {

constexpr Peer lowest_peer = std::numeric_limits<Peer>::min();
constexpr Peer highest_peer = std::numeric_limits<Peer>::max();
constexpr Cause highest_cause = std::numeric_limits<Cause>::max();

auto order_of(const TrafficCounter& counter) {
    return std::tie(counter.layer, counter.communicator, counter.subject.kind, counter.subject.peer,
                    counter.subject.cause);
}

bool comes_before(const TrafficCounter& one, const TrafficCounter& other) {
    return order_of(one) < order_of(other);
}

// Sorts records, and adds up the amounts of those with the same key.
template <typename Record, typename KeyOf>
void sort_and_sum(Vector<Record>& records, KeyOf key_of) {
    std::sort(records.begin(), records.end(),
              [&](const Record& one, const Record& other) { return key_of(one) < key_of(other); });
    std::size_t kept = 0;
    for (const Record& record : records) {
        if (kept > 0 && key_of(records[kept - 1]) == key_of(record)) {
            records[kept - 1].amount.add(record.amount);
        } else {
            records[kept++] = record;
        }
    }
    records.resize(kept);
}

}  // namespace

void Snapshot::read(const Chunk& chunk) {
    for_each_block(chunk, [this](BlockType type, const void* block) {
        if (type == BlockType::counter) {
            const auto& live = *static_cast<const TrafficCounter*>(block);
            take_in({live.amount.read(), live.layer, live.communicator, live.subject});
        } else if (type == BlockType::histogram) {
            read_histogram(*static_cast<const Histogram*>(block));
        } else if (type == BlockType::communicator) {
            communicators.push_back(*static_cast<const CommunicatorInfo*>(block));
        } else if (type == BlockType::group) {
            const Group group = static_cast<const GroupBlock*>(block)->group();
            runs_.append(group.begin(), group.run_count());
        } else if (type == BlockType::label) {
            read_label(*static_cast<const Label*>(block));
        }
    });
}

void Snapshot::take_in(TrafficCounter counter) {
    if (counter.amount.empty()) return;
    if (counter.subject.kind == Kind::rma_get) {
        counter.subject.kind = Kind::rma_fetched;
        counters.push_back(counter);
        counter.subject.kind = Kind::rma_sent;
        counter.amount.bytes = 0;
    }
    counters.push_back(counter);
}

void Snapshot::read_histogram(const Histogram& histogram) {
    Subject subject = histogram.subject;
    subject.cause = 0;
    for (const std::uint64_t& messages : histogram.sizes.messages) {
        take_in({{read_counter(messages), 0}, totals_layer, no_communicator, subject});
        ++subject.cause;
    }
}

void Snapshot::read_label(const Label& label) {
    const std::size_t offset = label_texts_.size();
    if (label_texts_.append(label.text(), std::strlen(label.text()) + 1).whole()) {
        labels_.push_back({label.label_type, label.id, offset});
    }
}

void Snapshot::sort() {
    sort_and_sum(counters, order_of);
    std::sort(communicators.begin(), communicators.end(),
              [](const auto& one, const auto& other) { return one.id < other.id; });
    std::sort(runs_.begin(), runs_.end(), [](const Run& one, const Run& other) {
        return std::tie(one.group, one.position) < std::tie(other.group, other.position);
    });
    std::sort(labels_.begin(), labels_.end(), [](const auto& one, const auto& other) {
        return std::tie(one.type, one.id) < std::tie(other.type, other.id);
    });
}

CounterRange Snapshot::between(const TrafficCounter& low, const TrafficCounter& high) const {
    return {std::lower_bound(counters.begin(), counters.end(), low, comes_before),
            std::upper_bound(counters.begin(), counters.end(), high, comes_before)};
}

CounterRange Snapshot::layer(Layer layer) const {
    return between({{}, layer, 0, {Kind::user, 0, lowest_peer}},
                   {{}, layer, ~CommunicatorId{0}, {Kind::uncounted, 0, 0}});
}

const CommunicatorInfo* Snapshot::communicator(CommunicatorId id) const {
    const auto* found = std::partition_point(communicators.begin(), communicators.end(),
                                             [id](const auto& info) { return info.id < id; });
    return found != communicators.end() && found->id == id ? found : nullptr;
}

Group Snapshot::group(GroupId id) const {
    const Run* first = std::partition_point(runs_.begin(), runs_.end(),
                                            [id](const Run& run) { return run.group < id; });
    const Run* last =
        std::partition_point(first, runs_.end(), [id](const Run& run) { return run.group == id; });
    return {first, static_cast<std::size_t>(last - first)};
}

const char* Snapshot::label(LabelType type, std::uint32_t id) const {
    const auto* found = std::partition_point(
        labels_.begin(), labels_.end(),
        [&](const auto& stored) { return std::tie(stored.type, stored.id) < std::tie(type, id); });
    const bool exists = found != labels_.end() && found->type == type && found->id == id;
    return exists ? label_texts_.c_str() + found->offset : "";
}

Vector<PeerAmount> Snapshot::per_peer(std::initializer_list<Kind> kinds) const {
    Vector<PeerAmount> peers;
    Vector<TrafficCounter> uniform;
    for (const TrafficCounter& counter : layer(totals_layer)) {
        const auto [kind, cause, peer] = counter.subject;
        if (std::find(kinds.begin(), kinds.end(), kind) == kinds.end()) continue;
        if (peer >= 0) peers.push_back({peer, counter.amount});
        if (stands_for_many(peer)) uniform.push_back(counter);
    }
    const auto rank_of = [](const PeerAmount& entry) { return entry.peer; };
    sort_and_sum(uniform, [](const TrafficCounter& counter) {
        return std::tie(counter.communicator, counter.subject.peer);
    });
    std::size_t summed_size = peers.size();
    for (const TrafficCounter& counter : uniform) {
        const CommunicatorInfo* info = communicator(counter.communicator);
        if (info == nullptr) continue;
        const Group members = group(info->remote != no_group ? info->remote : info->local);
        for_each_peer(*info, members, counter.subject.peer, [&](int /*position*/, WorldRank rank) {
            if (rank != foreign) peers.push_back({rank, counter.amount});
        });
        // Summing on the way keeps many large communicators from multiplying the memory.
        if (peers.size() > 2 * summed_size) {
            sort_and_sum(peers, rank_of);
            summed_size = peers.size();
        }
    }
    sort_and_sum(peers, rank_of);
    return peers;
}

Amount Snapshot::operations(CommunicatorId id, Kind kind) const {
    const CommunicatorInfo* info = communicator(id);
    if (info == nullptr) return {};
    const int local_size = group(info->local).size();
    const int all = info->remote != no_group ? group(info->remote).size() : local_size - 1;
    const int later = local_size - 1 - info->own_position;
    Amount sum{};
    for (const TrafficCounter& counter :
         between({{}, totals_layer, id, {kind, 0, lowest_peer}},
                 {{}, totals_layer, id, {kind, highest_cause, highest_peer}})) {
        const Peer peer = counter.subject.peer;
        if (!stands_for_many(peer)) {
            sum.add({0, counter.amount.bytes});
        } else {
            const int peers = peer == every_peer ? all : peer == later_ranks ? later : 0;
            sum.add({counter.amount.messages, counter.amount.bytes * static_cast<Bytes>(peers)});
        }
    }
    return sum;
}

void Snapshot::add_sizes(Kind kind, WorldRank peer, std::uint64_t* buckets) const {
    for (const TrafficCounter& counter :
         between({{}, totals_layer, no_communicator, {kind, 0, peer}},
                 {{}, totals_layer, no_communicator, {kind, highest_cause, peer}})) {
        buckets[counter.subject.cause] += counter.amount.messages;
    }
}

}  // namespace peerscope
