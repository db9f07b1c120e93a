"""Instructions that monitoring adds to one MPI call of 8 bytes at rank 0, counted by callgrind.

Isend, Start and Irecv include their MPI_Wait. programs/probe.c says how polling is kept out, which
makes the counts the same on a busy machine as on an idle one. "between nodes" is --critical-path
with a clock of its own at each rank, so that clocks travel as messages.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from targets import at_most, judge, verdict
from variants import (
    BETWEEN_NODES,
    BUILT_IN,
    CALL_SITES,
    CALLGRIND,
    CRITICAL_PATH,
    OTF_CPT,
    PEERSCOPE,
    TALP,
    TRACE,
    UNMONITORED,
    UNTIMED,
    Variant,
    available,
    callgrind_counts,
    compiled,
    require_recorded,
    run_job,
)

# The .prof line that each call must leave.
OPERATIONS = {
    "Send": "E",
    "Isend": "E",
    "Start": "E",
    "Recv": "",
    "Irecv": "",
    "Bcast": "C",
    "Allreduce": "C",
    "Alltoall": "C",
    "Put": "S",
    "Get": "R",
}
RECEIVES = ("Recv", "Irecv")
THREAD_LEVELS = ("single", "multiple")
# The most that a receive may add, and any other call as a part of what the built-in adds.
MOST_WITH = {PEERSCOPE: (45, 0.35), UNTIMED: (0, 0.25)}
# Two batches of one call differ by less than this for each call, unless polling got in.
DRIFT = 5
ENVIRONMENT = {"OMPI_MCA_mpi_yield_when_idle": "1"}

FEATURE_CALLS = ("Send", "Recv", "Isend", "Irecv", "Allreduce")
# The most that a feature may add to each of those on 2 ranks, the components' counting included.
# Their timing comes on top.
MOST_ADDED = {
    CRITICAL_PATH: (550, 650, 900, 900, 2900),
    # OTF-CPT's counts with Open MPI 4.1.4. If it runs too, its own take their place.
    BETWEEN_NODES: (1150, 1353, 1817, 1875, 5882),
    TRACE: (350, 350, 600, 600, 400),
    CALL_SITES: (130, 120, 200, 200, 160),
}


@dataclass(frozen=True)
class Cost:
    instructions: float
    locked: float

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.instructions - other.instructions, self.locked - other.locked)


Costs = dict[str, Cost]


def measure(
    variant: Variant, probe: Path, level: str, names: Sequence[str], options: argparse.Namespace
) -> Costs:
    """The cost of each call: the difference between batches of 2n and n calls, over n."""
    folder, calls = probe.with_name("job"), options.calls
    mpirun = ["--bind-to", "none", "-n", options.ranks]
    run_job(variant, folder, mpirun, [*CALLGRIND, probe, level, calls, *names], ENVIRONMENT)
    # The built-in misses persistent sends.
    seen = [name for name in names if (variant, name) != (BUILT_IN, "Start")]
    for line, count in Counter(OPERATIONS[name] for name in seen if OPERATIONS[name]).items():
        require_recorded(variant, folder, line, 3 * calls * count)

    batches, costs = callgrind_counts(folder), {}
    for name in names:
        first = Cost(*batches[f"{name} 1"])
        extra = Cost(*batches[f"{name} 2"]) - first
        if (drift := abs((extra - first).instructions) / calls) > DRIFT:
            print(
                f"{variant.name}: batches of {name} differ by {drift:.0f} a call", file=sys.stderr
            )
        costs[name] = Cost(extra.instructions / calls, extra.locked / calls)
    return costs


def compare(
    variants: Sequence[Variant],
    probe: Path,
    level: str,
    names: Sequence[str],
    options: argparse.Namespace,
) -> dict[Variant, Costs]:
    """Prints and returns what each variant adds."""
    plain, added = measure(UNMONITORED, probe, level, names, options), {}
    print(f"\nInstructions (locked ones) added: {options.ranks} ranks, MPI_THREAD_{level.upper()}")
    print(f"{'':16}{''.join(f'{name:>12}' for name in names)}")
    print_row("to unmonitored", plain)
    for variant in variants:
        costs = measure(variant, probe, level, names, options)
        added[variant] = {name: costs[name] - plain[name] for name in names}
        print_row(variant.name, added[variant])
    return added


def print_row(title: str, costs: Costs) -> None:
    cells = (f"{round(cost.instructions)} ({round(cost.locked)})" for cost in costs.values())
    print(f"{title:16}{''.join(f'{cell:>12}' for cell in cells)}", flush=True)


def judge_components(added: Mapping[Variant, Costs]) -> None:
    for variant, (most_for_receive, most_ratio) in MOST_WITH.items():
        ours = added[variant]
        for name, cost in ours.items():
            title = f"  {variant.name}: {name}"
            if name in RECEIVES:
                print(f"{title}: {at_most(round(cost.instructions), most_for_receive)}")
            elif name == "Start" and "Send" in ours:
                ratio = cost.instructions / ours["Send"].instructions
                print(f"{title} over Send: {at_most(ratio, 2, '.2f')}")
            elif name != "Start" and BUILT_IN in added:
                ratio = cost.instructions / added[BUILT_IN][name].instructions
                print(f"{title} over the built-in's: {at_most(ratio, most_ratio, '.3f')}")
        unlocked = all(round(cost.locked) <= 0 for cost in ours.values())
        print(f"  {variant.name}: no locked instruction: {verdict(unlocked)}")


def judge_features(added: Mapping[Variant, Costs]) -> None:
    for variant, limits in MOST_ADDED.items():
        for name, cost in added.get(variant, {}).items():
            timing = added[PEERSCOPE][name] - added[UNTIMED][name]
            limit = limits[FEATURE_CALLS.index(name)] + round(timing.instructions)
            if variant == BETWEEN_NODES and OTF_CPT in added:
                limit = round(added[OTF_CPT][name].instructions)
            print(f"  {variant.name:16}{name:10}{at_most(round(cost.instructions), limit)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--op", action="append", choices=OPERATIONS, help="default: all")
    parser.add_argument("--threads", action="append", choices=THREAD_LEVELS, help="default: both")
    parser.add_argument("--calls", type=int, default=64, help="calls in the shorter batch")
    parser.add_argument("--only", choices=("components", "features"))
    options = parser.parse_args()
    names = list(dict.fromkeys(options.op or OPERATIONS))
    with compiled("probe") as probe:
        for level in options.threads or THREAD_LEVELS if options.only != "features" else ():
            variants = available(BUILT_IN, *MOST_WITH, TALP)
            judge_components(compare(variants, probe, level, names, options))
        names = [name for name in FEATURE_CALLS if name in names]
        if names and options.only != "components":
            added = compare(
                available(*MOST_WITH, *MOST_ADDED, OTF_CPT), probe, "single", names, options
            )
            if options.ranks == 2:
                judge_features(added)


if __name__ == "__main__":
    judge(main)
