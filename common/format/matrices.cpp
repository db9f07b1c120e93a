#include "common/format/matrices.h"

namespace peerscope {
namespace {

// The same for any order of the members, unless there are too many to go through at each sample.
std::uint64_t hash_of_members(const Snapshot& counts, GroupId id) {
    constexpr int most_members = 1024;
    const Group group = counts.group(id);
    if (group.size() == 0 || group.size() > most_members) return id;
    std::uint64_t sum = 0;
    for (const Run& run : group) {
        // Unsigned, since a crashing rank may have left any numbers.
        auto member = static_cast<std::uint32_t>(run.first);
        for (int step = 0; step < run.count; ++step, member += run.stride) sum += hash_word(member);
    }
    return sum;
}

// One member stores such a group for all, whether or not it has a use for it.
bool has_long_group(const Snapshot& counts, const CommunicatorInfo& info) {
    return std::max(counts.group(info.local).run_count(), counts.group(info.remote).run_count()) >
           most_runs_for_everyone;
}

}  // namespace

void reduce_to_matrices(Snapshot& counts) {
    counts.counters.erase_if([&](const TrafficCounter& counter) {
        return counter.layer != totals_layer || counter.subject.peer <= nobody ||
               counts.communicator(counter.communicator) == nullptr;
    });

    HashMap<std::uint64_t, CommunicatorId> first_with_members;
    HashMap<CommunicatorId, CommunicatorId> first_alike;
    for (const CommunicatorInfo& info : counts.communicators) {
        if (has_long_group(counts, info)) continue;
        CommunicatorId* first = first_with_members.find_or_add(
            hash_word(hash_of_members(counts, info.local), hash_of_members(counts, info.remote)));
        if (first == nullptr) continue;
        if (*first == no_communicator) *first = info.id;
        first_alike.set(info.id, *first);
    }

    HashMap<CommunicatorId, bool> used;
    bool knows_all_used = true;
    for (TrafficCounter& counter : counts.counters) {
        const CommunicatorId* alike = first_alike.find(counter.communicator);
        if (counter.subject.peer >= 0) counter.communicator = counts.communicators[0].id;
        if (counter.subject.peer == every_peer && alike != nullptr) counter.communicator = *alike;
        counter.subject.cause = no_cause;
        knows_all_used = used.set(counter.communicator, true) && knows_all_used;
    }
    counts.communicators.erase_if([&](const CommunicatorInfo& info) {
        return knows_all_used && used.find(info.id) == nullptr && !has_long_group(counts, info);
    });
    for (CommunicatorInfo& info : counts.communicators) info.name[0] = '\0';
    counts.sort();
}

}  // namespace peerscope
