"""How far the breakdown is from a program's own clock, on programs that are drawn at random.

programs/lives.c draws a program from a seed. Each use of each rank is one comparison. For an
application, the truth is the time in MPI that --profile finds in the same run by timing every call.
This needs an idle machine.
"""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import peerscope
from applications import applications
from peerscope.model.accounting import breakdown_of
from peerscope.model.breakdown import Use
from targets import judge, verdict
from variants import PEERSCOPE, PROFILE, UCX, Variant, compiled, run_job

# libfabric takes no loopback device, so the job gets a network of its own.
LINK = (
    "ip link add near type veth peer name far; ip address add 192.0.2.1/24 dev near; "
    "for device in lo near far; do ip link set $device up; done"
)
PMLS = {
    "ob1": "--mca pml ob1",
    "ucx": UCX,
    "cm": "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include tcp;ofi_rxm",
}
SETTINGS = {"OMP_NUM_THREADS": "1"}
MOST_POINTS, MOST_POINTS_OF_KERNEL, LONG_SECONDS = 3, 6, 10
SHORTEST_CALL = 2e-7
WANTED_SHARE = 0.95
# Comparing a use that neither side has would only flatter the score.
LEAST_POINTS = 0.5
USES: tuple[Use, ...] = ("computing", "files", "kernel", "asleep", "stopped", "mpi", "mpi_io")


class Comparison(NamedTuple):
    name: str
    points: float  # ours, less the truth
    allowed: float
    stated: float


def run(
    variant: Variant, folder: Path, pml: str, program: Sequence[object]
) -> tuple[peerscope.Job, str]:
    output, _ = run_job(
        replace(variant, monitored=False),
        folder,
        ["-n", 2, *PMLS[pml].split()],
        program,
        settings=SETTINGS,
        wrapper=in_network(LINK) if pml == "cm" else (),
    )
    return peerscope.load(folder / "run"), output


def in_network(set_up: str) -> list[str]:
    return ["unshare", "--map-root-user", "--net", "sh", "-ec", f'{set_up}; exec "$@"', "sh"]


def compare(job: peerscope.Job, output: str, seconds: float) -> list[Comparison]:
    breakdown = job.breakdown
    assert breakdown is not None
    assert breakdown.error_seconds is not None
    groups: list[tuple[Use, ...]] = [(use,) for use in USES]
    if seconds < LONG_SECONDS:
        groups[1:3] = [("files", "kernel")]
    found = []
    for rank, line in re.findall(r"truth (\d) (.*)", output):
        truth = {use: float(value) for use, value in re.findall(r"(\w+)=(\S+)", line)}
        point = sum(truth.values()) / 100
        for group in groups:
            ours, true = breakdown.of(*group)[int(rank)], sum(truth[use] for use in group)
            allowed = MOST_POINTS_OF_KERNEL if len(group) > 1 else MOST_POINTS
            if max(ours, true) >= LEAST_POINTS * point:
                name, stated = f"{'+'.join(group)} of {rank}", breakdown.error_seconds / point
                found.append(Comparison(name, (ours - true) / point, allowed, stated))
    return found


def judge_drawn(lives: Path, pml: str, seeds: range, seconds: float) -> None:
    close, held, stated = [], [], []
    for seed in seeds:
        job, output = run(PEERSCOPE, lives.with_name("job"), pml, [lives, seed, seconds])
        program = re.findall(r"program (.*)", output)[0]
        found = compare(job, output, seconds)
        if float(program.split()[0]) >= SHORTEST_CALL:
            close += [abs(one.points) <= one.allowed for one in found]
        held += [abs(one.points) <= one.stated for one in found]
        stated.append(found[0].stated)
        worst = max(found, key=lambda one: abs(one.points) / one.allowed)
        figures = f"{worst.points:+5.1f} of {worst.stated:4.1f} stated, {worst.name}"
        print(f"{pml} {seed:5} {program:72} {figures}", flush=True)
    for what, hits in (("within the target", close), ("within the stated error", held)):
        met = verdict(sum(hits) >= WANTED_SHARE * len(hits))
        print(f"{pml}: {sum(hits)} of {len(hits)} uses {what}, 19 in 20 wanted: {met}")
    print(f"{pml}: the median stated error is {np.median(stated):.1f} points\n")


def judge_application(name: str, folder: Path, program: Sequence[object]) -> None:
    job, _ = run(PROFILE, folder, "ob1", program)
    exact, sampled = job.times, breakdown_of(replace(job, profile=None))
    assert exact is not None
    assert sampled is not None
    points = 100 * (sampled.in_mpi - exact.mpi) / exact.elapsed
    met = verdict(bool(abs(points).max() <= MOST_POINTS))
    print(f"{name}: {exact.mpi_share:.1%} in MPI; off by {points.round(1)} points: {met}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pml", action="append", choices=PMLS, help="default: all")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--programs", type=int, default=30, help="for each PML")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--no-applications", action="store_true")
    options = parser.parse_args()
    with compiled("lives", "-lm", "-pthread") as lives:
        for place, pml in enumerate(options.pml or PMLS):
            first = options.first_seed + place * options.programs
            judge_drawn(lives, pml, range(first, first + options.programs), options.seconds)
        for name, program in () if options.no_applications else applications(lives.parent):
            judge_application(name, lives.with_name("job"), program)


if __name__ == "__main__":
    judge(main)
