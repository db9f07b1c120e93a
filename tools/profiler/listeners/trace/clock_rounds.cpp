#include "tools/profiler/listeners/trace/clock_rounds.h"

#include "tools/profiler/listeners/listeners.h"
#include "tools/profiler/listeners/trace/thread_trace.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim::trace {
namespace {

constexpr int longest_stride = 64;

Nanoseconds interval = 0;
Nanoseconds last_round = 0;
Nanoseconds last_decision = 0;
int stride = 1;  // calls from one decision to the next
int calls_left = 1;
bool only_on_world = false;
bool has_rounds = false;  // between the first and the last

// A rank whose call goes round the shim does not come to the decision after it.
constexpr Nanoseconds patience = 1'000'000'000;
ClockTree between_calls(patience);

void run_round(ClockTree& tree, Nanoseconds began) {
    const Ping ping = tree.compare_clocks();
    if (tree.is_broken()) return;
    const ClockPartners& partners = clock_partners();
    // Stored at once, since the job may be killed. A shared clock needs saying only once.
    if (last_round == 0 || !partners.shares_partners_clock) {
        Record record;
        record.add(stored::ClockRoundRow{began, monotonic_clock() - began, ping.sent, ping.answered,
                                         ping.returned, partners.partner,
                                         partners.shares_partners_clock ? 1U : 0U});
        record.store();
    }
    last_decision = last_round = monotonic_clock();
    if (ThreadTrace* thread = tracing_thread()) {
        Writer(thread->after_polls())
            .add(Code::clock_round)
            .add_time(began)
            .add(last_round - began);
    }
    set_aside(last_round - began);
}

// Rank 0 decides, and also says how many calls may pass before it is asked again.
[[gnu::noinline]] void decide(Nanoseconds last_call_took) {
    const Nanoseconds when = monotonic_clock();
    const Nanoseconds left = last_round + interval - when;
    const Nanoseconds per_call = (when - last_decision) / stride + 1;
    const Nanoseconds calls = (left > 0 ? left : interval) / per_call / 2;
    const Nanoseconds own =
        2 * std::clamp<Nanoseconds>(calls, 1, std::min(2 * stride, longest_stride)) +
        (left <= 0 ? 1 : 0);
    // Ranks leave a long call at very different times.
    between_calls.set_patience(patience + 2 * last_call_took);
    const std::int64_t decision = between_calls.pass_down(job().rank == 0 ? own : 0);
    calls_left = stride = static_cast<int>(decision / 2);
    last_decision = when;
    if (decision % 2 != 0) run_round(between_calls, monotonic_clock());
    if (!between_calls.is_broken()) return;
    has_rounds = false;
    set_aside(monotonic_clock() - when);
}

void run_last_round() {
    const Nanoseconds began = monotonic_clock();
    ClockTree tree;
    run_round(tree, began);
    between_calls.drain();
}

bool has_all_ranks(const Communicator& communicator) {
    if (communicator.handle.load(std::memory_order_relaxed) == MPI_COMM_WORLD) return true;
    return !only_on_world && !communicator.is_inter() && !communicator.reaches_other_job &&
           communicator.members->size() == job().ranks;
}

}  // namespace

void start_clock_rounds(Nanoseconds began) {
    interval = amount_of(Option::sync_interval);
    // Threads could reach two copies of the world in different orders on different ranks.
    only_on_world = any_rank_has_threads();
    has_rounds = !any_rank_has_own_wrappers();
    ClockTree tree;
    run_round(tree, began);
    run_in_finalize(run_last_round);
}

void note_missed_rounds() {
    if (has_rounds || monotonic_clock() - last_round < interval) return;
    add_caveat(
        "The trace stopped comparing the clocks during the job, since some rank's collectives go "
        "round the profiler or it did not answer. Drift is corrected from the first and last "
        "rounds.");
}

bool may_end_with_round(const RoutineInfo& routine) {
    const bool has_equal_blocks = routine.pattern == Pattern::all_to_all &&
                                  routine.volume != Volume::shares &&
                                  !routine.has(Role::receive_counts);
    return routine.form == Form::blocking &&
           (routine.pattern == Pattern::barrier || has_equal_blocks);
}

bool compare_clocks_if_due(const Communicator* communicator, Nanoseconds took) {
    if (communicator == nullptr || !has_all_ranks(*communicator) ||
        PEERSCOPE_LIKELY(--calls_left > 0))
        return false;
    if (has_rounds) {
        decide(took);
    } else {
        calls_left = std::numeric_limits<int>::max();
    }
    return true;
}

}  // namespace peerscope::shim::trace
