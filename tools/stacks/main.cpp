// peerscope-stacks samples the stacks of a node's ranks. The collector starts it, and gives it
// orders on standard input: see common/collector/stack_link.h.
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/base/output.h"
#include "common/collector/handover.h"
#include "common/collector/stack_link.h"
#include "tools/stacks/node_sampler.h"
#include "tools/stacks/report.h"

namespace peerscope {
namespace {

// A seccomp filter may answer with death, which a child then dies in our place.
bool would_perf_events_kill() {
    if (KernelFile("/proc/self/status", "\nSeccomp:").number_after("\nSeccomp:") <= 0) return false;
    const pid_t child = fork();
    if (child == 0) {
        const ClockEvent event(0, 1'000'000'000, false);
        _exit(0);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

void answer(const Text& snapshots) {
    const std::uint64_t length = snapshots.size();
    Text bytes;
    bytes.append(&length, sizeof length).append(snapshots.c_str(), snapshots.size());
    if (!bytes.whole() || !send_with_file(STDIN_FILENO, bytes.c_str(), bytes.size(), -1)) _exit(1);
}

[[noreturn]] void serve() {
    NodeSampler sampler(would_perf_events_kill() ? EPERM : 0);
    Reporter reporter;
    for (;;) {
        sampler.work_until_readable(STDIN_FILENO);
        StackOrder order{};
        int file = -1;
        if (receive_with_file(STDIN_FILENO, &order, sizeof order, file) != sizeof order) _exit(0);
        if (order.kind == StackOrder::watch) {
            sampler.watch(file);
        } else if (order.kind == StackOrder::forget) {
            sampler.forget(order.rank);
        } else {
            const bool is_last = order.kind == StackOrder::last_report;
            answer(reporter.report(sampler.fresh_findings(), sampler.age(), is_last));
        }
    }
}

}  // namespace
}  // namespace peerscope

int main() {
    if (peerscope::peer_of_same_user(STDIN_FILENO) < 0) {
        peerscope::say("monitored jobs start this program themselves. See: peerscope run --help");
        return 2;
    }
    // It holds copies of the ranks' stacks, which no core dump may take to a disk.
    prctl(PR_SET_DUMPABLE, 0);
    // If it hangs, it must still not outlast the collector.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    peerscope::ask_for_short_slices();
    elf_version(EV_CURRENT);
    peerscope::serve();
}
