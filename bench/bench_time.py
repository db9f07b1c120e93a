"""How far the default mode's share of time in MPI is from the truth, in percentage points.

programs/shares.c knows its own share. For an application, the truth is what --profile finds in the
same run by timing every call. TALP's factors are of the same run as ours, too. This needs an idle
machine.
"""

import argparse
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from applications import applications
from targets import at_most, judge
from variants import PEERSCOPE, PROFILE, TALP, UCX, Variant, compiled, is_available, run_job

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))

import peerscope
from peerscope.analyse.balance import balance_of, efficiencies
from peerscope.analyse.times import Floats, rank_times
from peerscope.model import Job

PMLS = {"ob1": "--mca pml ob1", "ucx": UCX}
SETTINGS = {"OMP_NUM_THREADS": "1"}
MOST_POINTS = 3
TALP_FACTORS = ("Parallel efficiency", "Load Balance", "Communication efficiency")


def run(variant: Variant, folder: Path, pml: str, program: Sequence[object]) -> tuple[Job, str]:
    options = ["-n", 2, *PMLS[pml].split()]
    variant = replace(variant, monitored=False)
    output, _ = run_job(variant, folder, options, program, settings=SETTINGS)
    return peerscope.load(folder / "run"), output


def ours(job: Job) -> Floats:
    balance = balance_of(job)
    assert balance is not None
    return 100 * balance.mpi / balance.elapsed


def known_share(folder: Path, pml: str, program: Sequence[object]) -> tuple[Floats, Floats]:
    job, output = run(PEERSCOPE, folder, pml, program)
    shares = dict(re.findall(r"share (\d) (\S+)", output))
    return np.array([float(shares[rank]) for rank in "01"]), ours(job)


def profiled_share(folder: Path, pml: str, program: Sequence[object]) -> tuple[Floats, Floats]:
    job, _ = run(PROFILE, folder, pml, program)
    assert job.profile is not None
    times = rank_times(job.profile)
    return 100 * (1 - times.compute / times.elapsed), ours(job)


def judge_share(title: str, measure: Callable[[], tuple[Floats, Floats]], runs: int) -> None:
    truth, found = np.array([measure() for _ in range(runs)]).transpose(1, 0, 2)
    errors = np.median(found - truth, axis=0)
    shares = " ".join(f"{share:5.1f}" for share in np.median(truth, axis=0))
    worst = at_most(float(abs(errors).max()), MOST_POINTS, ".1f")
    print(f"{title:26}{shares}   {errors[0]:+5.1f} {errors[1]:+5.1f}   {worst}", flush=True)


def beside_talp(name: str, folder: Path, program: Sequence[object], runs: int) -> None:
    rows = []
    for _ in range(runs):
        job, output = run(replace(PEERSCOPE, prefix=TALP.prefix), folder, "ob1", program)
        factors = efficiencies(job)
        assert factors is not None
        theirs = (re.findall(rf"{one}:\s+(\S+)", output)[0] for one in TALP_FACTORS)
        rows.append(
            [factors.parallel, factors.load_balance, factors.communication, *map(float, theirs)]
        )
    cells = [f"{statistics.median(column):6.2f}" for column in zip(*rows, strict=True)]
    print(f"{name:20}{''.join(cells[:3])}    {''.join(cells[3:])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", help="of shares.c, or an application's name")
    parser.add_argument("--pml", action="append", choices=PMLS, help="default: both")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with compiled("shares") as shares:
        folder = shares.with_name("job")
        cases = subprocess.check_output(shares, text=True).split()
        programs = {name: [str(shares), name] for name in cases}
        programs |= dict(applications(shares.parent))
        chosen = {name: programs[name] for name in options.case or programs}
        print(f"\n{'':26}{'share, %':>11}   {'error':>11}   of ranks 0 and 1")
        for pml in options.pml or PMLS:
            for name, program in chosen.items():
                measure = known_share if name in cases else profiled_share
                judge_share(f"{pml} {name}", partial(measure, folder, pml, program), options.runs)
        if is_available(TALP):
            print("\nParallel efficiency, load balance and communication: ours, then TALP's")
            for name, program in chosen.items():
                if name not in cases or name in ("late_waitall", "large_and_work", "test_loop"):
                    beside_talp(name, folder, program, options.runs)


if __name__ == "__main__":
    judge(main)
