// Runs the counter module alone as one rank of a world that need not exist. See bench_counters.py.
#include <malloc.h>
#include <valgrind/callgrind.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "common/ledger/ledger.h"

namespace {

using namespace peerscope;

Account& open_world(Ledger& ledger, int ranks) {
    GroupBuilder world;
    for (WorldRank rank = 0; rank < ranks; ++rank) world.add(rank);
    return *ledger.open(world.finish(), {}, 0);
}

// All the writable memory that the process has mapped, whether it has touched it or not.
long mapped_bytes() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmData:") {
    }
    long kibibytes = 0;
    status >> kibibytes;
    return kibibytes * 1024;
}

// A stencil code: each neighbour gets user messages from three kinds of call and one-sided ones,
// and four collectives send along a binary tree.
void print_memory(int ranks, int neighbours) {
    mallopt(M_TOP_PAD, 0);
    malloc_trim(0);
    const long before = mapped_bytes();
    Ledger ledger;
    Recorder& recorder = *ledger.borrow_recorder();
    Account& world = open_world(ledger, ranks);
    for (int neighbour = 1; neighbour <= neighbours; ++neighbour) {
        const int peer = neighbour * (ranks / (neighbours + 1));
        for (const std::uint64_t call : {1, 2, 3}) {
            ledger.add_route(recorder, world, {&world, call, peer}, {Kind::user, no_cause, peer})
                ->count_message(800);
        }
        ledger.add_route(recorder, world, {&world, 4, peer}, {Kind::rma_sent, no_cause, peer})
            ->amount->add({1, 800});
    }
    for (const Cause cause : {5, 6, 7, 8}) {
        ledger.add_counter(world, {Kind::all_to_all, cause, every_peer})->add({1, 8});
        for (int peer = 1; peer < ranks; peer *= 2) {
            ledger.add_route(recorder, world, {&world, cause, peer}, {Kind::internal, cause, peer})
                ->count_message(8);
        }
    }
    const Snapshot totals = ledger.totals();
    std::printf("%ld\n", mapped_bytes() - before);
}

// From the first call, which makes the counter, to a snapshot of them all.
void record_collectives(int ranks, int calls) {
    Ledger ledger;
    Account& world = open_world(ledger, ranks);
    CALLGRIND_TOGGLE_COLLECT;
    Counter& operations = *ledger.add_counter(world, {Kind::all_to_all, 5, every_peer});
    for (int call = 0; call < calls; ++call) operations.add({1, 8});
    const Amount recorded = ledger.totals().operations(world.id(), Kind::all_to_all);
    CALLGRIND_TOGGLE_COLLECT;
    std::printf("%s\n", std::to_string(recorded.bytes).c_str());
}

}  // namespace

// counters memory RANKS NEIGHBOURS, or counters collectives RANKS CALLS
int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const auto run = std::string(argv[1]) == "memory" ? print_memory : record_collectives;
    run(std::stoi(argv[2]), std::stoi(argv[3]));
}
