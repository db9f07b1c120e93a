// Turns snapshots into the frames of a node file. docs/run-folder.md is the specification.
#pragma once

#include "common/format/frame.h"
#include "common/ledger/snapshot.h"

namespace peerscope {

// What a rank's totals hold besides counts. The history and the phases go without.
struct Extras {
    Text facts;
    Text calls;  // rows of the last calls
    Vector<stored::PendingRow> pending;
    Vector<stored::TimeRow> time;
    Vector<stored::UsageRow> usage;
    Vector<stored::CourseRow> course;
    Vector<stored::LifeRow> life;
    Vector<stored::UsesRow> uses;
    Vector<stored::StopRow> stops;
    Vector<stored::ProcessRow> process;
    Vector<stored::LongWaitRow> long_waits;
    Vector<stored::AlgorithmRow> algorithms;  // with causes in place of names
};

// `facts` is made with add_fact(); caveats and phase names are added from the snapshot.
// The result is empty if memory ran out.
Text encode_totals(const Snapshot& totals, SnapshotType type, const RankInfo& origin,
                   const Text& facts, const Extras& extras = {});

// One frame for each phase of Ledger::take_phases().
Text encode_phases(const Snapshot& phases, const RankInfo& origin, const Text& facts);

// The facts for the phases of the rank's nth take_phases(), from 0. The number lets a reader drop
// the collector's copy of a phase that the rank has stored since.
Text with_phase_batch(const Text& facts, std::uint32_t batch);

}  // namespace peerscope
