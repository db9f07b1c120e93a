#include "common/format/history.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/output.h"
#include "common/format/matrices.h"
#include "common/format/snapshot_writer.h"

namespace peerscope {
namespace {

// The frame with which a sample starts.
struct SummaryFrame {
    stored::SnapshotHeader header;
    std::array<std::uint32_t, 2> heading;
    stored::SummaryRow row;
};

Text summary_alone(const Text& sample) {
    SummaryFrame old{};
    if (sample.size() < sizeof old) return {};
    std::memcpy(&old, sample.c_str(), sizeof old);
    old.row.length = 0;
    const stored::SnapshotHeader& header = old.header;
    Frame frame(SnapshotType::summary, {header.rank, header.ranks, header.started}, header.taken);
    frame.add(old.row);
    return frame.finish();
}

}  // namespace

void HistorySample::add(Snapshot counts, const RankInfo& origin, const Text& facts) {
    reduce_to_matrices(counts);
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

bool History::is_large(std::size_t ranks) const {
    const auto is_whole = [](const Entry& entry) { return entry.is_whole; };
    const std::size_t whole = std::count_if(entries_.begin(), entries_.end(), is_whole);
    return whole >= fewest_whole_samples &&
           size() > std::min(most_bytes, ranks * most_bytes_per_rank);
}

void History::add(std::uint64_t tick, const Text& sample, std::size_t ranks) {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0 || static_cast<std::size_t>(status.st_size) != size()) {
        // Somebody has removed or changed the file, or an earlier collector made it.
        unlink(path_.c_str());
        entries_.clear();
    }
    while (entries_.size() >= most_samples) {
        const std::uint64_t stride = 2 * samples_.stride;
        if (!thin_out(stride, std::max(stride, whole_samples_.stride))) return;
    }
    while (whole_samples_.wants(tick) && is_large(ranks)) {
        if (!thin_out(samples_.stride, 2 * whole_samples_.stride)) return;
    }
    if (!wants(tick) || sample.empty()) return;
    const bool is_whole = whole_samples_.wants(tick);
    const Text summary = is_whole ? Text() : summary_alone(sample);
    const Text& bytes = is_whole ? sample : summary;
    if (append_file(path_.c_str(), bytes) == 0 &&
        entries_.push_back({tick, bytes.size(), is_whole})) {
        samples_.last = tick;
        if (is_whole) whole_samples_.last = tick;
    } else if (truncate(path_.c_str(), static_cast<off_t>(size())) != 0) {
        entries_.clear();
    }
}

bool History::thin_out(std::uint64_t stride, std::uint64_t whole_stride) {
    Text draft(path_.c_str());
    draft.append(".new");
    const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Spacing samples{stride};
    Spacing whole_samples{whole_stride};
    Vector<Entry> kept;
    bool copied = write_file(draft.c_str(), {}) == 0;
    off_t offset = 0;
    for (const Entry& entry : entries_) {
        if (copied && samples.wants(entry.tick)) {
            const bool is_whole = entry.is_whole && whole_samples.wants(entry.tick);
            const Text bytes = is_whole
                                   ? read_part(file, offset, entry.size)
                                   : summary_alone(read_part(file, offset, sizeof(SummaryFrame)));
            copied = !bytes.empty() && append_file(draft.c_str(), bytes) == 0 &&
                     kept.push_back({entry.tick, bytes.size(), is_whole});
            samples.last = entry.tick;
            if (is_whole) whole_samples.last = entry.tick;
        }
        offset += static_cast<off_t>(entry.size);
    }
    close(file);
    if (!copied || std::rename(draft.c_str(), path_.c_str()) != 0) {
        unlink(draft.c_str());
        return false;
    }
    entries_ = std::move(kept);
    samples_ = samples;
    whole_samples_ = whole_samples;
    return true;
}

}  // namespace peerscope
