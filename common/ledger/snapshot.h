// A copy of one rank's counts, sorted and summed over threads, and the questions asked of it.
#pragma once

#include <initializer_list>

#include "common/base/text.h"
#include "common/ledger/arena.h"

namespace peerscope {

// A view of some of a snapshot's counters.
struct CounterRange {
    const TrafficCounter* first;
    const TrafficCounter* last;

    [[nodiscard]] const TrafficCounter* begin() const { return first; }
    [[nodiscard]] const TrafficCounter* end() const { return last; }
};

struct PeerAmount {
    WorldRank peer;
    Amount amount;
};

class Snapshot {
public:
    // Takes in every block of a chunk. Call sort() after the last.
    void read(const Chunk& chunk);
    void sort();

    // In order of layer, communicator, kind, peer and cause; none is empty or repeated. Histograms
    // appear here as one counter for each bucket.
    Vector<TrafficCounter> counters;
    Vector<CommunicatorInfo> communicators;  // in order of id

    [[nodiscard]] CounterRange layer(Layer layer) const;
    [[nodiscard]] const CommunicatorInfo* communicator(CommunicatorId id) const;
    [[nodiscard]] Group group(GroupId id) const;

    // The text of a label, or "".
    [[nodiscard]] const char* label(LabelType type, std::uint32_t id) const;

    // Calls visit(id, text) for each label of a type, in order of id.
    template <typename Visit>
    void for_each_label(LabelType type, Visit visit) const {
        for (const StoredLabel& stored : labels_) {
            if (stored.type == type) visit(stored.id, label_texts_.c_str() + stored.offset);
        }
    }

    // The traffic of these kinds with each world rank, over all communicators, in order of rank.
    [[nodiscard]] Vector<PeerAmount> per_peer(std::initializer_list<Kind> kinds) const;

    // The collectives of one kind on one communicator: operations, and their bytes for all peers.
    [[nodiscard]] Amount operations(CommunicatorId id, Kind kind) const;

    // Adds the histogram of one kind of sizes with one peer to `published_buckets` values.
    void add_sizes(Kind kind, WorldRank peer, std::uint64_t* buckets) const;

private:
    struct StoredLabel {
        LabelType type;
        std::uint32_t id;
        std::size_t offset;
    };

    void take_in(TrafficCounter counter);
    void read_histogram(const Histogram& histogram);
    void read_label(const Label& label);
    [[nodiscard]] CounterRange between(const TrafficCounter& low, const TrafficCounter& high) const;

    Vector<Run> runs_;  // in order of group and position
    Vector<StoredLabel> labels_;
    Text label_texts_;
};

}  // namespace peerscope
