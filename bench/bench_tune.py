"""Whether `peerscope tune` reaches what the known cure saves, and finds nothing in healthy jobs.

The faulty command, the known cure and tune's own are timed in turn. This needs an idle machine.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from applications import applications
from targets import judge, verdict
from variants import PROGRAMS, compiled, peerscope

MOST_RUNS, LEAST_SAVED, LEAST_QUIET = 15, 0.9, 0.95
MAKE_HOSTS = Path(__file__).parents[1] / "test/support/make-hosts"
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mtl": "^ofi,psm,psm2",
    "OMPI_MCA_pml": "ob1",
}
# Each host's link carries 400 Mbit/s out.
SLOW_LINKS = (
    "limit='root tbf rate 400mbit burst 64kb latency 200ms'; tc qdisc add dev hub $limit; "
    'for host in b c d; do ip netns exec $host tc qdisc add dev eth0 $limit; done; exec "$@"'
)
ON_HOSTS = [str(MAKE_HOSTS), "a,b,c,d", "sh", "-ec", SLOW_LINKS, "sh"]


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    cure: str | None = None  # None for a healthy job
    on_hosts: bool = False


def cases(folder: Path) -> Iterator[Case]:
    def case(name: str, program: str, fault: str, cure: str = "", ranks: int = 2) -> Case:
        launch = f"mpirun -n {ranks}"
        return Case(name, f"{launch} {fault} {program}", f"{launch} {cure} {program}")

    planted, python = folder / "planted", f"{sys.executable} {folder}/planted.py"
    real = {name: shlex.join(command) for name, command in applications(folder)}
    tcp, one_core = "--mca btl self,tcp --mca btl_tcp_if_include lo", "--bind-to none taskset -c 0"
    yield case("TCP", f"{planted} short_halo", tcp)
    yield case("one core", f"{planted} even", one_core)
    # Threads that believe to have a core each spin while they wait.
    crowded, fitting = (f"--bind-to none -x OMP_NUM_THREADS={count}" for count in (2, 1))
    yield case("threads", f"{planted} threads", crowded, fitting)
    yield case(
        "TCP and one core", f"{planted} halo", f"{tcp} --mca mpi_yield_when_idle 1 {one_core}"
    )
    keeps = "-x MALLOC_MMAP_MAX_=0 -x MALLOC_TRIM_THRESHOLD_=1000000000"
    yield case("page faults", f"{planted} fresh_pages", "", keeps)
    blas = "env LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu/openblas-pthread PRODUCTS=250"
    yield case("NumPy, bound", f"{blas} {python} products", "", "--map-by slot:PE=2", ranks=1)
    if lammps := real.get("LAMMPS"):
        (folder / "in.melt").write_text((folder / "in.melt").read_text().replace("2000", "600"))
        yield case("LAMMPS, one core", lammps, f"--mca mpi_yield_when_idle 1 {one_core}")
    if gromacs := real.get("GROMACS"):
        short = gromacs.replace("-ntomp 1", "-nsteps 30 -nobackup")
        yield case("GROMACS, threads", short, crowded, fitting)
    hosts = "mpirun -n 4 --host a,b,c,d --bind-to none --mca mpi_yield_when_idle 1"
    force = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_{}_algorithm {}".format
    pipeline = f"{force('bcast', 3)} --mca coll_tuned_bcast_algorithm_segmentsize 65536"
    for name, shape, fault, cure in (
        ("Bcast, slow links", "few_broadcasts", "", pipeline),
        ("Allreduce, slow links", "few_sums", force("allreduce", 1), force("allreduce", 4)),
    ):
        yield Case(
            name, f"{hosts} {fault} {planted} {shape}", f"{hosts} {cure} {planted} {shape}", True
        )
    for shape in ("even", "even_halo", "overlap", "sleep_together", "uneven", "in_turn", "smooth"):
        yield Case(shape, f"mpirun -n 2 {planted} {shape}")
    yield Case("broadcasts", f"mpirun -n 2 {planted} many_broadcasts")
    yield from (Case(name, f"mpirun -n 2 {real[name]}") for name in ("LAMMPS",) if name in real)


def execute(case: Case, command: list[str], folder: Path) -> str:
    return subprocess.run(
        [*ON_HOSTS * case.on_hosts, *command],
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def tuned(case: Case, folder: Path) -> dict[str, Any]:
    shutil.rmtree(folder / "tuned", ignore_errors=True)
    words = ["--yes", "--allow-rounding", "--format=json", "--", *shlex.split(case.command)]
    found: dict[str, Any] = json.loads(
        execute(case, peerscope("tune", "-o", "tuned", *words), folder)
    )
    return found


def is_cured(case: Case, folder: Path, repeats: int) -> bool:
    found = tuned(case, folder)
    runs = sum(len(one["folders"]) for one in (found["baseline"], *found["trials"]))
    if "best" not in found:
        print(f"{case.name:24}{runs:3} runs: nothing. {' '.join(found['notes'])}", flush=True)
        return False

    def seconds(command: str) -> float:
        began = time.perf_counter()
        execute(case, shlex.split(command), folder)
        return time.perf_counter() - began

    commands = (case.command, case.cure or "", found["best"]["command"])
    rounds = [list(map(seconds, commands)) for _ in range(repeats)]
    before, known, ours = (statistics.median(one[at] for one in rounds) for at in range(3))
    share = (before - ours) / (before - known)
    print(
        f"{case.name:24}{runs:3} runs: {before:5.2f} s, known cure {known:5.2f} s, tuned "
        f"{ours:5.2f} s, {share:4.0%}: {found['best']['change']}",
        flush=True,
    )
    return share >= LEAST_SAVED and runs <= MOST_RUNS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", metavar="NAME", help="or healthy")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with compiled("planted", "-fopenmp") as program:
        shutil.copy(PROGRAMS / "planted.py", folder := program.parent)
        chosen = [
            one
            for one in cases(folder)
            if not options.only or (one.name if one.cure else "healthy") in options.only
        ]
        if cured := [is_cured(one, folder, options.repeats) for one in chosen if one.cure]:
            print(f"{LEAST_SAVED:.0%} saved: {sum(cured)} of {len(cured)}: {verdict(all(cured))}")
        healthy = [one for one in chosen if not one.cure]
        tries = [healthy[at % len(healthy)] for at in range(20 * bool(healthy))]
        found = [(one.name, tuned(one, folder).get("best")) for one in tries]
        for name, best in found:
            if best:
                print(f"{name:24}saves {best['saved_seconds']:.2f} s: {best['change']}")
        if quiet := [best is None for _, best in found]:
            met = verdict(sum(quiet) >= LEAST_QUIET * len(quiet))
            print(f"Nothing found in healthy jobs: {sum(quiet)} of {len(quiet)}: {met}")


if __name__ == "__main__":
    judge(main)
