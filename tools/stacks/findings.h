// All that sampling has found on a node, of living ranks and of those that have left.
#pragma once

#include <set>

#include "common/ledger/rank_info.h"
#include "spec/generated/stored.h"
#include "tools/stacks/python_frames.h"
#include "tools/stacks/tally.h"

namespace peerscope {

constexpr std::uint8_t flag(stored::StackState state) { return static_cast<std::uint8_t>(state); }

struct LastStack {
    StackId stack = empty_stack;
    std::uint8_t state = 0;
    Nanoseconds seen_at = 0;
};

struct RankFindings {
    Tally tally;
    std::map<int, LastStack> last;   // by thread; empty once the rank has finished
    std::int64_t samples = 0;        // of running threads
    bool is_memory_refused = false;  // lately: Open MPI gives its consent only during MPI_Init
};

struct Findings {
    Modules modules;
    PythonFunctions python;
    StackTree tree;
    std::map<std::int32_t, RankFindings> ranks;
    std::set<std::string> caveats;
    bool lacks_running_code = false;
    RankInfo origin{};  // of the first rank
    Nanoseconds since = wall_clock();
    int ranks_on_node = 1;
};

}  // namespace peerscope
