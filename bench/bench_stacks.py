"""How well the functions agree with perf and py-spy, and what sampling them costs.

The other tool samples the same run. PY_SPY names py-spy, if it is not on PATH. This needs an idle
machine.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import peerscope
from applications import applications
from peerscope.analyse.code import Code
from peerscope.model.stacks import CUT_OFF, StackState
from targets import at_most, judge, verdict
from variants import BOUND, PEERSCOPE, PROGRAMS, compiled, run_job, stored_bytes

LENGTHS = {"LAMMPS": 8, "GROMACS": 8, "Quantum ESPRESSO": 8}
MOST_POINTS, LEAST_WHOLE = 3, 0.95
YOUNG_SECONDS, OLD_SECONDS, SECONDS = 3, 61, 85
WITHOUT_STACKS = replace(PEERSCOPE, prefix=("env", "OMPI_MCA_pml_monitoring_stacks=0"))
PERF = 'exec perf record -q -e cpu-clock:u -F 997 -o perf.$PMIX_RANK "$@"'
SPY = '"$@" & exec "$PY_SPY" record -F -r 100 -f raw -o spy.$PMIX_RANK -p $!'


def shares(amounts: Mapping[str, float]) -> dict[str, float]:
    return {name: 100 * amount / sum(amounts.values()) for name, amount in amounts.items()}


def native_name(symbol: str, module: str) -> str:
    """The tools choose differently among a function's names in the system's libraries."""
    if not symbol or symbol.startswith("0x") or re.match(r"lib[cm]\.|libmpi|.*vdso", module):
        return f"[{module.replace('linux-vdso.so.1', '[vdso]')}]"
    return re.sub(r"<.*|\.\w+\.\d+$|@.*", "", re.sub(r"^__(\w+)_MOD_", r"\1::", symbol))


def perf_shares(folder: Path) -> dict[str, float]:
    samples: Counter[str] = Counter()
    for path in folder.glob("perf.*"):
        command = ["perf", "report", "-i", str(path), "-q", "-t", "\t", "-F", "sample,dso,sym"]
        for line in subprocess.check_output(command, text=True).splitlines():
            if line.strip():
                count, module, symbol = map(str.strip, line.split("\t"))
                samples[native_name(symbol[4:], module)] += int(count)
    return shares(samples)


def spy_shares(folder: Path) -> dict[str, float]:
    samples: Counter[str] = Counter()
    for line in (line for path in folder.glob("spy.*") for line in path.read_text().splitlines()):
        stack, _, count = line.rpartition(" ")
        if "main (" in stack:
            samples[stack.rpartition(";")[2].partition(" (")[0]] += int(count)
    return shares(samples)


def own_shares(code: Code, of_python: bool) -> dict[str, float]:
    """Of all running code, inside MPI too: the other tools cannot tell."""
    seconds: dict[str, float] = {}
    running = code.mean_seconds(~code.has_state(StackState.BLOCKED))
    for stack in running.nonzero()[0].tolist():
        frame = next(
            (f for f in code.stacks.frames_of(stack) if f.is_python or not of_python), None
        )
        if frame:
            name = frame.symbol if of_python else native_name(frame.symbol, frame.module.name)
            seconds[name] = seconds.get(name, 0) + running[stack]
    return shares(seconds)


def compare(name: str, folder: Path, theirs: Mapping[str, float], of_python: bool) -> None:
    job = peerscope.load(folder / "run")
    assert job.stacks is not None
    assert job.run_seconds is not None
    code = Code(job.stacks, job.node_of_rank)
    ours = own_shares(code, of_python)
    print(f"\n{name}, {job.run_seconds:.0f} s: percent of the running time, theirs and ours")
    top = [
        one for of in (theirs, ours) for one in sorted(of, key=of.__getitem__, reverse=True)[:10]
    ]
    for one in dict.fromkeys(top):
        print(f"  {theirs.get(one, 0):5.1f} {ours.get(one, 0):5.1f}  {one}")
    furthest = max(abs(theirs.get(one, 0) - ours.get(one, 0)) for one in top)
    print(f"  furthest apart: {at_most(furthest, MOST_POINTS, '.1f')}")
    running = code.mean_seconds(~code.has_state(StackState.BLOCKED))
    is_cut = code.outermost(code.by_stack([one.function == CUT_OFF for one in job.stacks.frames]))
    whole = running[is_cut == 0].sum() / running.sum()
    print(
        f"  whole stacks: {whole:.1%}, at least {LEAST_WHOLE:.0%}: {verdict(whole >= LEAST_WHOLE)}"
    )
    print(f"  sampling cost a rank {job.stacks.ranks.own.max() / 1e9 / job.run_seconds:.2%}")


def accuracy(folder: Path, only: Iterable[str]) -> None:
    job, mpirun = folder / "job", ["-n", 2, *BOUND]
    for name in (name for name in LENGTHS if name in only):
        (inputs := folder / name.replace(" ", "-")).mkdir()
        command = dict(applications(inputs, LENGTHS[name])).get(name)
        if command and shutil.which("perf"):
            run_job(replace(PEERSCOPE, prefix=("sh", "-c", PERF, "sh")), job, mpirun, command)
            compare(name, job, perf_shares(job), of_python=False)
    if "mpi4py" in only and (spy := shutil.which(os.environ.get("PY_SPY", "py-spy"))):
        variant = replace(PEERSCOPE, prefix=("sh", "-c", SPY, "sh"))
        # py-spy also counts time in the kernel, such as the page faults of fresh arrays.
        settings = {
            "PY_SPY": spy,
            "MALLOC_MMAP_THRESHOLD_": "33554432",
            "MALLOC_TRIM_THRESHOLD_": "99999999",
        }
        run_job(variant, job, mpirun, [sys.executable, PROGRAMS / "heat.py", 20], settings)
        compare("mpi4py", job, spy_shares(job), of_python=True)
    elif "mpi4py" in only:
        print("mpi4py is NOT run: it needs py-spy.")


def helpers(folder: Path) -> list[Path]:
    """In /proc: the collector of the job in this folder, and its sampler."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            program, *words = (process / "cmdline").read_text().split("\0")
            if program.endswith("peerscope-collector") and words[0].startswith(str(folder)):
                children = (process / "task" / process.name / "children").read_text().split()
                return [process, *(Path("/proc", child) for child in children)]
        except OSError:
            continue
    return []


def processor_seconds(processes: Iterable[Path]) -> list[float]:
    return [int((one / "schedstat").read_text().split()[0]) / 1e9 for one in processes]


def private_bytes(process: Path) -> int:
    found = re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())
    return 1024 * int(found[1]) if found else 0


def watch(program: Path, ranks: int) -> tuple[float, list[float], int]:
    """Both helpers' share of a processor at first; each one's after a minute; their memory."""
    job = program.parent / "job"
    mpirun = ["-n", ranks, *(BOUND if ranks <= (os.cpu_count() or 1) else ())]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_job, PEERSCOPE, job, mpirun, [program, SECONDS])
        while len(processes := helpers(job)) < 2 and not running.done():
            time.sleep(0.05)
        time.sleep(YOUNG_SECONDS)
        young = sum(processor_seconds(processes)[1:]) / YOUNG_SECONDS
        # Many ranks take long to start, and the job's age counts from then.
        time.sleep(OLD_SECONDS - YOUNG_SECONDS + ranks / 16)
        before, since = processor_seconds(processes), time.monotonic()
        time.sleep(20)
        after, length = processor_seconds(processes), time.monotonic() - since
        memory = sum(map(private_bytes, processes))
        running.result()
    return young, [(b - a) / length for a, b in zip(before, after, strict=True)], memory


def interruptions(program: Path) -> float:
    """The share of a young rank's time that the samples' interrupts take."""
    gaps: dict[bool, list[float]] = {True: [], False: []}
    for sampled in [True, False] * 5:
        variant = PEERSCOPE if sampled else WITHOUT_STACKS
        output = run_job(variant, program.parent / "job", ["-n", 1, *BOUND], [program, 1]).output
        gaps[sampled] += map(float, re.findall(r"gaps (\S+)", output))
    return max(sorted(gaps[True])[2] - sorted(gaps[False])[2], 0)


def cost(program: Path) -> None:
    interrupted = interruptions(program)
    young, (_, old), _ = watch(program, 2)
    print(f"\n2 ranks: percent of a rank's time. Interrupts take {interrupted:.2%} at first.")
    print(f"  in the first {YOUNG_SECONDS} s: {at_most(100 * (young / 2 + interrupted), 2, '.2f')}")
    print(f"  after a minute: {at_most(100 * old / 2 * (1 + 2 * interrupted / young), 0.3, '.2f')}")


def crowd(program: Path) -> None:
    ranks, job = 128, program.parent / "job"
    _, (collector, sampler), memory = watch(program, ranks)
    sampled = stored_bytes(job, ".snap")
    run_job(WITHOUT_STACKS, job, ["-n", ranks], [program, 10])
    print(f"\n{ranks} ranks, after a minute")
    print(f"  the collector, in percent of a core: {at_most(100 * collector, 0.5, '.2f')}")
    print(f"  the sampler of stacks: {100 * sampler:.2f}")
    print(f"  their private memory in MB: {at_most(memory / 1e6, 100)}")
    growth = (sampled - stored_bytes(job, ".snap")) / 1e3
    print(f"  the run's growth in kB: {at_most(growth, 200 + 5 * ranks)}")


def main() -> None:
    parts = [*LENGTHS, "mpi4py", "cost", "crowd"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    only = parser.parse_args().only
    with compiled("busy") as program:
        accuracy(program.parent, only)
        if "cost" in only:
            cost(program)
        if "crowd" in only:
            crowd(program)


judge(main)
