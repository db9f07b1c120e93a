// An implicit or explicit OpenMP task. Tasks refer to each other only through synchronisation
// points, so they may end in any order.
#pragma once

#include "common/base/hash_map.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/listeners/critical_path/openmp/sync_point.h"

namespace peerscope::shim::critical {

struct Task {
    SyncPoints awaited;   // before it starts, or goes on after a taskwait with dependences
    SyncPoints awaiting;  // its end

    // Two in turn, because a quick thread reaches the next before a slow one has left this one.
    SyncPoints barriers;
    std::size_t barriers_passed = 0;

    SyncPoints children;  // one, from the first child on
    SyncPoints groups;    // innermost last
    bool is_waiting = false;
    Task* outer = nullptr;  // the implicit task that this thread had before

    // A task starts only after the siblings that it depends on, and before those that depend on it.
    // So those that have ended with a variable are exactly its predecessors.
    struct Variable {
        SyncPoint* readers;
        SyncPoint* writers;
    };
    HashMap<const void*, Variable> variables;
    SyncPoints of_variables;

    [[nodiscard]] SyncPoint* next_barrier() const { return barriers.at(barriers_passed % 2); }

    void adopt(Task& child) {
        if (children.last() == nullptr) children.add_new();
        child.barriers.add(next_barrier());
        child.groups.add(groups.last());
        for (SyncPoint* point : {children.last(), groups.last(), next_barrier()}) {
            child.awaiting.add(point);
        }
    }

    // `dependent` is a child, or this task itself in a taskwait.
    void add_dependence(Task& dependent, const void* address, bool writes) {
        Variable* variable = variables.find(address);
        if (variable == nullptr) {
            if (variables.size() < most_objects) variable = variables.find_or_add(address);
            if (variable == nullptr) return note(Gap::too_many_objects);
            *variable = {of_variables.add_new(), of_variables.add_new()};
        }
        dependent.awaited.add(variable->writers);
        if (writes) dependent.awaited.add(variable->readers);
        if (&dependent == this) return;
        dependent.awaiting.add(writes ? variable->writers : variable->readers);
    }

    // Once all children have ended.
    void forget_variables() {
        variables = {};
        of_variables.clear();
    }
};

}  // namespace peerscope::shim::critical
