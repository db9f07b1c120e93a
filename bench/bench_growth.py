"""Whether memory, the run folder and the cost of a phase mark stay the same as a job goes on.

A rank's growth is counted beyond that of the same job unmonitored. The collector's and the folder's
are counted from a job that makes one communicator. The trace file has its own limit.
"""

import argparse
import contextlib
import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from targets import at_most, judge
from variants import (
    CRITICAL_PATH,
    PEERSCOPE,
    PROFILE,
    TRACE,
    UNMONITORED,
    Variant,
    compiled,
    run_job,
)

MOST_MEGABYTES = 10
MOST_NANOSECONDS = 2000
LIVE_COMMUNICATORS = 10_000
# Enough for a million orders.
RANKS_FOR_ORDERS = 10
RANKS_OF_FULL_NODE = 128
# A short interval fills the history file.
OFTEN = ("--interval", "0.2")
SHORT_TRACE = ("--trace-limit", "20M")
MODES = (PEERSCOPE, PROFILE, TRACE, CRITICAL_PATH)
SETTINGS = {"OMPI_MCA_mpi_yield_when_idle": "1"}


class Sizes(NamedTuple):
    rank: int
    collector: int
    folder: int


def collector_peak(folder: Path) -> int:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if b"peerscope-collector\0" + bytes(folder) in (process / "cmdline").read_bytes():
                status = (process / "status").read_text()
                return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return 0


def folder_size(folder: Path) -> int:
    with contextlib.suppress(OSError):
        files = (path for path in folder.glob("run/job-*/*") if path.suffix != ".trace")
        return sum(path.stat().st_size for path in files)
    return 0


def sizes_of(variant: Variant, program: Path, what: str, ranks: int, turns: int) -> Sizes:
    """A rank's growth in the loop, and the most that the other two were seen to take."""
    folder = program.with_name(f"{what}-{turns}-{variant.name}")
    if variant.run_options is not None:
        extra = (*OFTEN, *(SHORT_TRACE if variant == TRACE else ()))
        variant = replace(variant, run_options=(*variant.run_options, *extra))
    collector = stored = 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run_job, variant, folder, ["-n", ranks], [program, what, turns], SETTINGS)
        while not job.done():
            collector = max(collector, collector_peak(folder))
            stored = max(stored, folder_size(folder))
            time.sleep(0.1 if turns > 1 else 0.005)
    rank = int(re.findall(r"growth (\d+)", job.result().output)[0])
    return Sizes(rank, collector, max(stored, folder_size(folder)))


def judge_memory(
    program: Path, what: str, ranks: int, turns: int, variants: Sequence[Variant]
) -> None:
    print(f"\n{turns:,} {what} with -n {ranks}: growth in MB of a rank; the collector; the folder")
    own = sizes_of(UNMONITORED, program, what, ranks, turns).rank
    print(f"  {UNMONITORED.name:16}{own / 1e6:.1f}")
    start = sizes_of(PEERSCOPE, program, what, ranks, 1)._replace(rank=own)
    for variant in variants:
        end = sizes_of(variant, program, what, ranks, turns)
        growth = ((after - before) / 1e6 for before, after in zip(start, end, strict=True))
        told = "; ".join(at_most(one, MOST_MEGABYTES, ".1f") for one in growth)
        print(f"  {variant.name:16}{told}", flush=True)


def judge_marks(program: Path, freed: int) -> None:
    print("\nNanoseconds for each end of a phase that has one message and one collective")
    for variant in (PROFILE, TRACE, CRITICAL_PATH):
        for past, count in (("fresh", 0), ("freed", freed), ("live", LIVE_COMMUNICATORS)):
            command = [program, "marks", past, count]
            output = run_job(variant, program.with_name("job"), ["-n", 1], command).output
            told = "; ".join(
                f"{name} {at_most(int(figure), MOST_NANOSECONDS)}"
                for name, figure in re.findall(r"(?m)^(mark|MPI_Pcontrol) (-?\d+)$", output)
            )
            print(f"  {variant.name:16}{count:9,} {past:6}{told}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=1_000_000, help="communicators, on 1 rank")
    parser.add_argument("--windows", type=int, default=100_000, help="on 1 rank")
    parser.add_argument(
        "--orders", type=int, default=10_000, help=f"of {RANKS_FOR_ORDERS} ranks; 0 skips a loop"
    )
    parser.add_argument(
        "--full-node", type=int, default=0, help=f"communicators of {RANKS_OF_FULL_NODE} ranks"
    )
    asked = parser.parse_args()
    prefix = Path(os.environ["PEERSCOPE_PREFIX"]).resolve()
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lpeerscope")
    with compiled("growth", *flags) as program:
        if asked.names:
            judge_marks(program, asked.names // 10)
        for what, ranks, turns in (
            ("names", 1, asked.names),
            ("windows", 1, asked.windows),
            ("orders", RANKS_FOR_ORDERS, asked.orders),
            ("groups", RANKS_FOR_ORDERS, asked.orders),
        ):
            if turns:
                judge_memory(program, what, ranks, turns, MODES)
        for what in ("names", "orders", "sets") if asked.full_node else ():
            judge_memory(program, what, RANKS_OF_FULL_NODE, asked.full_node, [PEERSCOPE])


if __name__ == "__main__":
    judge(main)
