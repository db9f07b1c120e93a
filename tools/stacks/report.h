// A node's findings as snapshots. docs/run-folder.md is the specification.
#pragma once

#include "common/base/text.h"
#include "tools/stacks/findings.h"
#include "tools/stacks/names.h"

namespace peerscope {

class Reporter {
public:
    // The times so far, and the last stacks of unfinished ranks. Unless it is the last report, the
    // times are worked out anew only as often as a small share of a processor allows.
    Text report(const Findings& findings, Nanoseconds age, bool is_last);

private:
    Text times(const Findings& findings, Names::Allowance allowance);
    Text last_stacks(const Findings& findings, Names::Allowance allowance);

    std::optional<Names> names_;
    Text times_;
    Nanoseconds times_due_ = 0;
    double bytes_per_entry_ = 0;
};

}  // namespace peerscope
