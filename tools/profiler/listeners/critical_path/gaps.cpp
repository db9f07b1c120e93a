#include "tools/profiler/listeners/critical_path/gaps.h"

#include <array>
#include <atomic>

#include "tools/profiler/process/messages.h"

namespace peerscope::shim::critical {
namespace {

constexpr auto gap_count = static_cast<std::size_t>(Gap::count);

constexpr std::array<const char*, gap_count> unfollowed{
    "some messages, whose clocks did not arrive in time, as when a rank calls PMPI itself",
    "MPI calls that failed, and later messages may carry an earlier one's clock",
    "receives that were freed before they completed",
    "the order of some wildcard receives, which may have swapped their clocks",
    "the order of receives after one that was cancelled just as its message came",
    "the edge back to a synchronous send from a receive that was posted before it, or from a "
    "wildcard receive with many senders to choose from",
    "communicators that reach other jobs or are older than MPI_Init",
    "nonblocking, persistent or intercommunicator collectives among all of more than 128 ranks",
    "partitioned communication",
    "one-sided locks",
    "collective file operations",
    "synchronisation between threads that are not OpenMP's: each counts as useful from its first "
    "MPI call on, even while it waits for another",
    "OpenMP's untied tasks between threads, detach events or doacross loops",
    "OpenMP locks or task dependences beyond the first 65,536",
};

std::array<std::atomic<bool>, gap_count> noted;

}  // namespace

void note(Gap gap) { noted[static_cast<std::size_t>(gap)].store(true, std::memory_order_relaxed); }

void add_gap_caveats() {
    for (std::size_t gap = 0; gap < gap_count; ++gap) {
        if (noted[gap]) add_caveat("The critical path does not follow %s.", unfollowed[gap]);
    }
}

}  // namespace peerscope::shim::critical
