"""Time and memory of the commands on the largest runs, in the page cache.

A million ranks take 12 GB in TMPDIR, and some minutes to write.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peerscope import spool
from peerscope.site import folders
from synthetic import write_all_to_all, write_stencil
from targets import judge, verdict
from usage import measure

PEERSCOPE = (sys.executable, "-m", "peerscope")
MOST_PAGE_BYTES = 10**7


class Case(NamedTuple):
    write: Callable[[Path], None]
    seconds: float
    bytes: float


CASES = {
    "100,000": Case(partial(write_stencil, shape=(40, 50, 50)), 3, 400e6),
    "2,048 dense": Case(partial(write_all_to_all, ranks=2048), 2, 400e6),
    "4,096 dense": Case(partial(write_all_to_all, ranks=4096), 6, 400e6),
    "100,000 hung": Case(partial(write_stencil, shape=(40, 50, 50), hung=True), 3, 400e6),
    "1,000,000 hung": Case(partial(write_stencil, shape=(100, 100, 100), hung=True), 20, 1.5e9),
    "1,000,000": Case(partial(write_stencil, shape=(100, 100, 100)), 20, 1.5e9),
}


def commands(run: Path, case: Case) -> None:
    page = run.with_name("report.html")
    outputs: dict[str, list[str]] = {"first screen": [], "page": ["-o", str(page)]}
    for name, words in outputs.items():
        cost = min(
            (measure(*PEERSCOPE, "report", run, *words) for _ in range(3)),
            key=lambda one: one.seconds,
        )
        met = cost.seconds < case.seconds and cost.peak_bytes < case.bytes
        print(f"  {name:13}{cost}  {verdict(met)}", flush=True)
    size = page.stat().st_size
    print(f"  the page has {size / 1e6:.1f} MB  {verdict(size < MOST_PAGE_BYTES)}")
    others: tuple[tuple[str, tuple[str | Path, ...]], ...] = (
        ("JSON", ("report", run, "--format", "json")),
        ("matrix", ("matrix", run)),
        ("diff", ("diff", run, run)),
        ("top", ("top", run, "--once")),
        ("postmortem", ("postmortem", run)),
    )
    for name, arguments in others:
        cost = measure(*PEERSCOPE, *arguments)
        print(f"  {name:13}{cost}  {verdict(cost.peak_bytes < case.bytes)}", flush=True)


def at_the_site(run: Path) -> None:
    """This uses up the run."""
    site = run.with_name("spool")
    folders.make_spool(site)
    day = spool.day_folder(site, folders.today())
    with (day / f"1.{1:016x}.{0:016x}.run").open("wb") as whole:
        for path in sorted(run.glob("job-*/*.snap")):
            whole.write(path.read_bytes())
            path.unlink()
    cost, report = measure(*PEERSCOPE, "site", "index", site), run.with_name("site.json")
    measure(*PEERSCOPE, "site", "report", site, "--format", "json", "-o", report)
    found = json.loads(report.read_text())
    print(f"  site index   {cost}  {verdict(found['total']['mpi_core_hours'] > 0)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES, action="append")
    for name in parser.parse_args().only or CASES:
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, "run")
            # Apart, since a command's peak memory starts at that of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(CASES[name].write, run).result()
            os.sync()
            print(f"{name} ranks", flush=True)
            commands(run, CASES[name])
            at_the_site(run)


if __name__ == "__main__":
    judge(main)
