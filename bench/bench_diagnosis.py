"""Whether the first diagnosis names the planted cause, and whether its cure saves what it said.

A job's length is by its own clock. A cure's saving is the difference between the medians of three
runs with the fault and three without. This needs an idle machine.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from applications import applications
from faults import HEALTHY, Fault, Job, faults
from large_faults import large_faults
from targets import judge, verdict
from variants import PROGRAMS, Variant, compiled, peerscope, run_job

PLAIN = Variant("peerscope", monitored=False, run_options=())
SETTINGS = {"OMP_NUM_THREADS": "1"}
LEAST_RIGHT = 0.95
MOST_ERROR, LEAST_WITHIN = 0.2, 0.9


class Outcome(NamedTuple):
    seconds: float
    diagnosis: list[dict[str, Any]]


class Trial(NamedTuple):
    code: str
    right: bool
    error: float | None = None  # of the saving, as a part of the seconds said to be lost


def diagnosis_of(run: Path) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = json.loads(
        subprocess.check_output(peerscope("report", run, "--format=json"))
    )["diagnosis"]
    return found


@contextmanager
def rival() -> Iterator[None]:
    """In the job's own session: the kernel shares a processor among sessions first."""
    with subprocess.Popen(["taskset", "-c", "1", "sh", "-c", "while :; do :; done"]) as busy:
        try:
            yield
        finally:
            busy.kill()


def run(job: Job, folder: Path, program: Sequence[object] = ()) -> Outcome:
    if job.rival:
        with rival():
            return run(Job(job.shape, job.options, job.prefix), folder)
    if job.flags:
        with compiled("planted", "-fopenmp", *job.flags.split()) as built:
            return run(replace(job, flags=""), folder, [built, *job.shape.split()])
    shape = job.shape.removeprefix("py:").split()
    planted = (
        ["../planted"] if not job.shape.startswith("py:") else [sys.executable, "../planted.py"]
    )
    words = [*job.prefix.split(), *(program or [*planted, *shape])]
    output, _ = run_job(PLAIN, folder, job.options.split(), words, settings=SETTINGS, may_fail=True)
    seconds = re.search(r"(?m)^seconds (\S+)", output)
    return Outcome(float(seconds[1]) if seconds else 0.0, diagnosis_of(folder / "run"))


def is_right(fault: Fault, diagnosis: Sequence[dict[str, Any]]) -> bool:
    if fault.code == HEALTHY or not diagnosis:
        return fault.code == HEALTHY and not diagnosis
    return (diagnosis[0]["code"], tuple(diagnosis[0]["ranks"])) == (fault.code, fault.ranks)


def judge_fault(fault: Fault, outcomes: Sequence[Outcome], saved: float | None = None) -> Trial:
    """It is right only if every run of it is."""
    wrong = [one.diagnosis for one in outcomes if not is_right(fault, one.diagnosis)]
    line, error = f"{fault.code:22}{fault.name:38}{'WRONG' if wrong else 'right':7}", None
    lost = [] if wrong else [d.get("seconds_lost") for one in outcomes for d in one.diagnosis[:1]]
    if lost and None not in lost:
        said = statistics.median(float(one or 0) for one in lost)
        line += f"{said:7.2f} s lost{', modelled' * outcomes[0].diagnosis[0]['modelled']:10}"
        if saved is not None and outcomes[0].diagnosis[0].get("upper_bound"):
            line += f"{saved:7.2f} s saved, of at most that"
        elif saved is not None:
            error = saved / said - 1
            line += f"{saved:7.2f} s saved {error:+5.0%}"
    if wrong:
        line += "; ".join(f"{one['code']}: {one['evidence']}" for one in wrong[0]) or "nothing"
    print(line, flush=True)
    return Trial(fault.code, not wrong, error)


def store(fault: Fault, folder: Path, options: argparse.Namespace) -> None:
    if options.store:
        name = re.sub(r"\W+", "-", fault.name.lower())
        ranks = "".join(map(str, fault.ranks))
        target = options.store / f"{fault.code}.{name}.{ranks}".rstrip(".")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder / "run", target, ignore=shutil.ignore_patterns("run.json"))


def trials(folder: Path, options: argparse.Namespace) -> Iterator[Trial]:
    def is_chosen(fault: Fault) -> bool:
        return not options.only or fault.code in options.only

    job_folder = folder / "job"
    for fault in filter(is_chosen, faults()):
        outcomes = [run(fault.job, job_folder) for _ in range(options.runs if fault.cure else 1)]
        store(fault, job_folder, options)
        saved = None
        if fault.cure:
            cured = [run(fault.cure, job_folder).seconds for _ in range(options.runs)]
            saved = statistics.median(one.seconds for one in outcomes) - statistics.median(cured)
        yield judge_fault(fault, outcomes, saved)
    if not options.only or HEALTHY in options.only:
        for name, command in applications(folder):
            fault = Fault(name, HEALTHY, Job(""), ())
            outcomes = [run(fault.job, job_folder, command) for _ in range(options.runs)]
            store(fault, job_folder, options)
            yield judge_fault(fault, outcomes)
    for fault, write in large_faults():
        if is_chosen(fault):
            shutil.rmtree(job_folder, ignore_errors=True)
            write(job_folder)
            yield judge_fault(fault, [Outcome(0, diagnosis_of(job_folder))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", metavar="CODE", help=f"or {HEALTHY}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--store", type=Path, metavar="FOLDER", help="keep the runs, for the tests")
    options = parser.parse_args()
    with compiled("planted", "-fopenmp") as program:
        shutil.copy(PROGRAMS / "planted.py", program.parent)
        found = list(trials(program.parent, options))
    if planted := [one.right for one in found if one.code != HEALTHY]:
        met = verdict(sum(planted) >= LEAST_RIGHT * len(planted))
        print(f"\nFirst diagnosis right: {sum(planted)} of {len(planted)}: {met}")
    if healthy := [one.right for one in found if one.code == HEALTHY]:
        print(f"Healthy jobs with none: {sum(healthy)} of {len(healthy)}: {verdict(all(healthy))}")
    if errors := [abs(one.error) for one in found if one.error is not None]:
        within = sum(error <= MOST_ERROR for error in errors)
        met = verdict(within >= LEAST_WITHIN * len(errors))
        print(f"Savings within {MOST_ERROR:.0%}: {within} of {len(errors)}: {met}")


if __name__ == "__main__":
    judge(main)
