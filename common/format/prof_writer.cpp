#include "common/format/prof_writer.h"

#include <cinttypes>

namespace peerscope {
namespace {

void append_amount(Text& text, Amount amount) {
    text.format("\t%" PRIu64 " bytes\t%" PRIu64 " msgs sent", amount.bytes, amount.messages);
}

void begin_line(Text& text, char letter, WorldRank rank, const PeerAmount& entry) {
    text.format("%c\t%d\t%d", letter, rank, entry.peer);
    append_amount(text, entry.amount);
}

void append_histogram(Text& text, const Snapshot& snapshot, WorldRank peer) {
    std::array<std::uint64_t, published_buckets> buckets{};
    snapshot.add_sizes(Kind::user_sizes, peer, buckets.data());
    snapshot.add_sizes(Kind::internal_sizes, peer, buckets.data());
    const char* separator = "\t";
    for (const std::uint64_t messages : buckets) {
        text.append(std::exchange(separator, ","));
        if (messages == 0) {
            text.append("0");
        } else {
            text.format("%" PRIu64, messages);
        }
    }
}

bool by_peer(const PeerAmount& one, const PeerAmount& other) { return one.peer < other.peer; }

void append_point_to_point(Text& text, const Snapshot& snapshot, WorldRank rank,
                           Internal internal) {
    text.append("# POINT TO POINT\n");
    const Vector<PeerAmount> external = internal == Internal::apart
                                            ? snapshot.per_peer({Kind::user})
                                            : snapshot.per_peer({Kind::user, Kind::internal});
    for (const PeerAmount& entry : external) {
        begin_line(text, 'E', rank, entry);
        append_histogram(text, snapshot, entry.peer);
        text.append("\n");
    }
    if (internal != Internal::apart) return;
    for (const PeerAmount& entry : snapshot.per_peer({Kind::internal})) {
        begin_line(text, 'I', rank, entry);
        if (!std::binary_search(external.begin(), external.end(), entry, by_peer)) {
            append_histogram(text, snapshot, entry.peer);
        }
        text.append("\n");
    }
}

void append_one_sided(Text& text, const Snapshot& snapshot, WorldRank rank) {
    text.append("# OSC\n");
    const Vector<PeerAmount> fetched = snapshot.per_peer({Kind::rma_fetched});
    const PeerAmount* next = fetched.begin();
    // Every fetch is also a sent message, so each R line has an S line to follow.
    for (const PeerAmount& entry : snapshot.per_peer({Kind::rma_sent})) {
        begin_line(text, 'S', rank, entry);
        text.append("\n");
        for (; next != fetched.end() && next->peer <= entry.peer; ++next) {
            begin_line(text, 'R', rank, *next);
            text.append("\n");
        }
    }
}

void append_communicator(Text& text, const Snapshot& snapshot, WorldRank rank,
                         const CommunicatorInfo& info) {
    text.append("D\t").append_escaped(info.name.data()).append("\tprocs: ");
    const char* separator = "";
    snapshot.group(info.local).for_each([&](int /*position*/, WorldRank member) {
        if (member != foreign) text.format("%s%d", std::exchange(separator, ","), member);
    });
    text.append("\n");
    for (const auto& [label, kind] : {std::pair{"O2A", Kind::one_to_all},
                                      {"A2O", Kind::all_to_one},
                                      {"A2A", Kind::all_to_all}}) {
        text.format("%s\t%d", label, rank);
        append_amount(text, snapshot.operations(info.id, kind));
        text.append("\n");
    }
}

void append_collectives(Text& text, const Snapshot& snapshot, WorldRank rank) {
    text.append("# COLLECTIVES\n");
    for (const PeerAmount& entry :
         snapshot.per_peer({Kind::one_to_all, Kind::all_to_one, Kind::all_to_all})) {
        begin_line(text, 'C', rank, entry);
        text.append("\n");
    }
    for (const CommunicatorInfo& info : snapshot.communicators) {
        if ((info.flags & CommunicatorInfo::library_own) == 0) {
            append_communicator(text, snapshot, rank, info);
        }
    }
}

}  // namespace

Text format_prof(const Snapshot& snapshot, WorldRank rank, Internal internal) {
    Text text;
    append_point_to_point(text, snapshot, rank, internal);
    append_one_sided(text, snapshot, rank);
    append_collectives(text, snapshot, rank);
    return text;
}

}  // namespace peerscope
