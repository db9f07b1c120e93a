#include "common/format/history.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/output.h"
#include "common/format/snapshot_writer.h"

namespace peerscope {

void HistorySample::add(Snapshot counts, const RankInfo& origin, const Text& facts) {
    // The histograms would take more room than all the rest.
    counts.counters.erase_if(
        [](const TrafficCounter& counter) { return counter.communicator == no_communicator; });
    if (frames_.empty()) origin_ = origin;
    for (const TrafficCounter& counter : counts.layer(totals_layer)) {
        const Kind kind = counter.subject.kind;
        if (counter.subject.peer < 0) continue;
        if (kind == Kind::user) sent_[0].add(counter.amount);
        if (kind == Kind::internal) sent_[1].add(counter.amount);
        if (kind == Kind::rma_sent || kind == Kind::rma_fetched) sent_[2].add(counter.amount);
    }
    const Text frame = encode_totals(counts, SnapshotType::running, origin, facts);
    whole_ = whole_ && !frame.empty();
    frames_.append(frame.c_str(), frame.size());
}

Text HistorySample::finish() const {
    const auto [user, internal, one_sided] = sent_;
    Frame frame(SnapshotType::summary, origin_);
    frame.add(stored::SummaryRow{frames_.size(), user.messages, user.bytes, internal.messages,
                                 internal.bytes, one_sided.messages, one_sided.bytes});
    Text bytes = frame.finish();
    if (bytes.empty() || frames_.empty() || !whole_ || !frames_.whole()) return {};
    return std::move(bytes.append(frames_.c_str(), frames_.size()));
}

std::size_t History::size() const {
    std::size_t sum = 0;
    for (const Entry& entry : entries_) sum += entry.size;
    return sum;
}

void History::add(std::uint64_t tick, const Text& sample, std::size_t ranks) {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0 || static_cast<std::size_t>(status.st_size) != size()) {
        // Somebody has removed or changed the file, or an earlier collector made it.
        unlink(path_.c_str());
        entries_.clear();
    }
    const bool full = entries_.size() >= most_samples ||
                      (entries_.size() >= fewest_samples && size() > ranks * most_bytes_per_rank);
    if ((full && !thin_out()) || !wants(tick) || sample.empty()) return;
    if (append_file(path_.c_str(), sample) == 0 && entries_.push_back({tick, sample.size()})) {
        last_ = tick;
    } else if (truncate(path_.c_str(), static_cast<off_t>(size())) != 0) {
        entries_.clear();
    }
}

bool History::thin_out() {
    Text draft(path_.c_str());
    draft.append(".new");
    unlink(draft.c_str());
    const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const std::uint64_t stride = 2 * stride_;
    Vector<Entry> kept;
    bool whole = true;
    off_t offset = 0;
    for (const Entry& entry : entries_) {
        if (whole && entry.tick / stride > (kept.empty() ? 0 : kept.back().tick / stride)) {
            const Text bytes = read_part(file, offset, entry.size);
            whole =
                !bytes.empty() && append_file(draft.c_str(), bytes) == 0 && kept.push_back(entry);
        }
        offset += static_cast<off_t>(entry.size);
    }
    close(file);
    if (!whole || std::rename(draft.c_str(), path_.c_str()) != 0) {
        unlink(draft.c_str());
        return false;
    }
    entries_ = std::move(kept);
    stride_ = stride;
    return true;
}

}  // namespace peerscope
