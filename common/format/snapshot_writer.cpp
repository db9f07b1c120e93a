#include "common/format/snapshot_writer.h"

namespace peerscope {
namespace {

// Collects the sections of one frame, numbering names and communicators as they are first used.
class Encoder {
public:
    explicit Encoder(const Snapshot& snapshot) : snapshot_(snapshot) {}

    std::uint32_t add_communicator(const CommunicatorInfo& info) {
        if (const std::uint32_t* known = positions_.find(info.id)) return *known;
        const auto position = static_cast<std::uint32_t>(communicators_.size());
        add_group(info.local, info.own_position);
        add_group(info.remote, info.own_position);
        const stored::CommunicatorRow row{info.local, info.remote,    add_name(info.name.data()),
                                          info.flags, info.instances, info.own_position};
        require(communicators_.push_back(row) && positions_.set(info.id, position));
        return position;
    }

    void add_counters(Layer layer) {
        for (const TrafficCounter& counter : snapshot_.layer(layer)) {
            const auto [kind, cause, peer] = counter.subject;
            if (kind == Kind::user_sizes || kind == Kind::internal_sizes) {
                const auto internal = static_cast<std::uint16_t>(kind == Kind::internal_sizes);
                require(sizes_.push_back({counter.amount.messages, peer, internal, cause}));
            } else if (const CommunicatorInfo* info =
                           snapshot_.communicator(counter.communicator)) {
                require(counters_.push_back({counter.amount.messages, counter.amount.bytes, peer,
                                             add_communicator(*info),
                                             add_name(snapshot_.label(LabelType::cause, cause)),
                                             static_cast<std::uint32_t>(kind)}));
            }
        }
    }

    void add_algorithms(const Vector<stored::AlgorithmRow>& rows) {
        for (stored::AlgorithmRow row : rows) {
            for (std::uint32_t* name : {&row.routine, &row.component, &row.algorithm}) {
                *name = add_name(snapshot_.label(LabelType::cause, *name));
            }
            require(algorithms_.push_back(row));
        }
    }

    Text finish(SnapshotType type, const RankInfo& origin, const Text& facts,
                const Extras& extras = {}) const {
        if (!whole_) return {};
        Frame frame(type, origin);
        frame.add(Section::facts, facts);
        frame.add(Section::names, names_);
        frame.add(runs_);
        frame.add(communicators_);
        frame.add(counters_);
        frame.add(sizes_);
        frame.add(Section::last_calls, extras.calls);
        frame.add(extras.time);
        frame.add(extras.usage);
        frame.add(extras.course);
        frame.add(extras.pending);
        frame.add(extras.life);
        frame.add(extras.uses);
        frame.add(extras.stops);
        frame.add(extras.process);
        frame.add(extras.long_waits);
        frame.add(algorithms_);
        return frame.finish();
    }

private:
    void require(bool succeeded) { whole_ = whole_ && succeeded; }

    std::uint32_t add_name(const char* name) {
        const std::uint64_t hash = hash_text(name);
        if (const std::uint32_t* known = name_positions_.find(hash)) return *known;
        const auto position = static_cast<std::uint32_t>(name_positions_.size());
        names_.append(name, std::strlen(name) + 1);
        require(name_positions_.set(hash, position));
        return position;
    }

    void add_group(GroupId id, int own_position) {
        const Group group = snapshot_.group(id);
        if (group.run_count() > most_runs_for_everyone && own_position != 0) return;
        if (written_groups_.find(id) != nullptr) return;
        require(written_groups_.set(id, true));
        for (const Run& run : group) {
            require(runs_.push_back({run.group, run.first, run.count, run.stride, 0}));
        }
    }

    const Snapshot& snapshot_;
    Text names_;
    Vector<stored::GroupRow> runs_;
    Vector<stored::CommunicatorRow> communicators_;
    Vector<stored::TrafficRow> counters_;
    Vector<stored::SizeRow> sizes_;
    Vector<stored::AlgorithmRow> algorithms_;
    HashMap<std::uint64_t, std::uint32_t> name_positions_;
    HashMap<CommunicatorId, std::uint32_t> positions_;
    HashMap<GroupId, bool> written_groups_;
    bool whole_ = true;
};

Text copy_of(const Text& text) {
    Text copy;
    copy.append(text.c_str(), text.size());
    return copy;
}

}  // namespace

Text encode_totals(const Snapshot& totals, SnapshotType type, const RankInfo& origin,
                   const Text& facts, const Extras& extras) {
    Text all_facts = copy_of(facts);
    all_facts.append(extras.facts.c_str(), extras.facts.size());
    totals.for_each_label(LabelType::caveat, [&](std::uint32_t /*id*/, const char* sentence) {
        add_fact(all_facts, "caveat", sentence);
    });
    Encoder encoder(totals);
    for (const CommunicatorInfo& info : totals.communicators) encoder.add_communicator(info);
    encoder.add_counters(totals_layer);
    encoder.add_algorithms(extras.algorithms);
    return encoder.finish(type, origin, all_facts, extras);
}

Text encode_phases(const Snapshot& phases, const RankInfo& origin, const Text& facts) {
    Text frames;
    phases.for_each_label(LabelType::phase, [&](Layer layer, const char* name) {
        Text all_facts = copy_of(facts);
        add_fact(all_facts, "phase", name);
        Encoder encoder(phases);
        encoder.add_counters(layer);
        const Text frame = encoder.finish(SnapshotType::phase, origin, all_facts);
        frames.append(frame.c_str(), frame.size());
    });
    return frames;
}

Text with_phase_batch(const Text& facts, std::uint32_t batch) {
    Text all_facts = copy_of(facts);
    add_fact(all_facts, "batch", Text().format("%u", batch).c_str());
    return all_facts;
}

}  // namespace peerscope
