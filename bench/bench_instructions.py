"""Instructions that monitoring adds to one MPI call of 8 bytes at rank 0, counted by callgrind.

Isend, Start and Irecv include their MPI_Wait. programs/probe.c says how polling is kept out, which
makes the counts the same on a busy machine as on an idle one.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from variants import (
    BUILT_IN,
    PEERSCOPE,
    UNMONITORED,
    VARIANTS,
    Variant,
    available,
    compile_program,
    openmpi_name,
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
TARGET_RATIO = 0.25
# Two batches of one call differ by less than this for each call, unless polling got in.
DRIFT = 5
ENVIRONMENT = {"OMPI_MCA_mpi_yield_when_idle": "1", "HWLOC_COMPONENTS": "-x86"}


@dataclass(frozen=True)
class Cost:
    instructions: float
    locked: float

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.instructions - other.instructions, self.locked - other.locked)


Costs = dict[str, Cost]


def read_batches(folder: Path) -> dict[tuple[str, int], Cost]:
    batches = {}
    for dump in folder.glob("counts.*"):
        text = dump.read_text(errors="replace")
        label = re.search(r"Client Request: (\w+) (\d)", text)
        # callgrind leaves out a last column that is zero.
        totals = re.search(r"^totals: (\d+) ?(\d*)", text, re.M)
        if label and totals:
            batches[label[1], int(label[2])] = Cost(int(totals[1]), int(totals[2] or 0))
    return batches


def measure(variant: Variant, probe: Path, level: str, options: argparse.Namespace) -> Costs:
    """The cost of each call: the difference between batches of 2n and n calls, over n."""
    folder, calls = probe.parent / f"{variant.name}-{level}", options.calls
    words = ["--bind-to", "none", "-n", options.ranks, probe, level, calls, *options.operations]
    run_job(variant, folder, words, ENVIRONMENT)
    # The built-in misses persistent sends.
    seen = [name for name in options.operations if (variant, name) != (BUILT_IN, "Start")]
    for line, count in Counter(OPERATIONS[name] for name in seen if OPERATIONS[name]).items():
        require_recorded(variant, folder, line, 3 * calls * count)

    batches, costs = read_batches(folder), {}
    for name in options.operations:
        extra = batches[name, 2] - batches[name, 1]
        if (drift := abs((extra - batches[name, 1]).instructions) / calls) > DRIFT:
            print(
                f"{variant.name}: batches of {name} differ by {drift:.0f} a call", file=sys.stderr
            )
        costs[name] = Cost(extra.instructions / calls, extra.locked / calls)
    return costs


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def target(name: str, added: Mapping[Variant, Costs]) -> str:
    ours = added[PEERSCOPE][name].instructions
    if name in RECEIVES:
        return f"nothing: {verdict(round(ours) <= 0)}"
    if name == "Start" and "Send" in added[PEERSCOPE]:
        ratio = ours / added[PEERSCOPE]["Send"].instructions
        return f"{ratio:.2f} of Send, at most 2: {verdict(ratio <= 2)}"
    if name != "Start" and BUILT_IN in added:
        ratio = ours / added[BUILT_IN][name].instructions
        return f"{ratio:.2f} of built-in, at most {TARGET_RATIO}: {verdict(ratio <= TARGET_RATIO)}"
    return ""


def table(costs: Mapping[Variant, Costs]) -> Iterator[str]:
    plain = costs[UNMONITORED]
    added = {
        variant: {name: cost - plain[name] for name, cost in row.items()}
        for variant, row in costs.items()
        if variant.monitored
    }
    headings = "".join(f"{variant.name + ' adds':>18}" for variant in added)
    yield f"{'':10}{UNMONITORED.name:>14}{headings}   target"
    for name, cost in plain.items():
        cells = "".join(f"{cell(row[name]):>18}" for row in added.values())
        yield f"{name:10}{cell(cost):>14}{cells}   {target(name, added)}"
    no_locks = all(round(cost.locked) <= 0 for cost in added[PEERSCOPE].values())
    yield f"peerscope adds no locked instruction: {verdict(no_locks)}"


def cell(cost: Cost) -> str:
    return f"{round(cost.instructions)} {f'({round(cost.locked)})':>4}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--op", action="append", choices=OPERATIONS, help="default: all")
    parser.add_argument("--threads", action="append", choices=THREAD_LEVELS, help="default: both")
    parser.add_argument("--calls", type=int, default=64, help="calls in the shorter batch")
    parser.add_argument("--json", action="store_true", help="print the cost of each whole call")
    options = parser.parse_args()
    options.operations = list(dict.fromkeys(options.op or OPERATIONS))
    return options


def main() -> None:
    options, variants, document = parse_options(), available(VARIANTS), {}
    with tempfile.TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        probe = compile_program("probe", Path(temporary))
        for level in dict.fromkeys(options.threads or THREAD_LEVELS):
            costs = {variant: measure(variant, probe, level, options) for variant in variants}
            document[level] = {
                variant.name: {name: asdict(cost) for name, cost in row.items()}
                for variant, row in costs.items()
            }
            if not options.json:
                setting = f"{openmpi_name()}, {options.ranks} ranks, MPI_THREAD_{level.upper()}"
                print(f"Instructions (locked ones) for each call: {setting}")
                print(*table(costs), "", sep="\n", flush=True)
    if options.json:
        print(json.dumps(document, indent=1))


if __name__ == "__main__":
    main()
