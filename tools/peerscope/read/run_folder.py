"""Read a run folder: find its jobs' files, and choose a job."""

import contextlib
import json
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from peerscope.errors import PeerscopeError
from peerscope.model import Job, Launch
from peerscope.read import profiler
from peerscope.read.job import Folder, job_of
from peerscope.read.replaced import despite_replacement
from peerscope.read.scan import Scan, scan_of
from peerscope.read.sources import Copies, changed, stored
from peerscope.refusals import finished_unstored, refusal_in
from peerscope.snapshots import FORMAT_VERSION, newer_format
from peerscope.wording import counted


def is_run_folder(path: Path) -> bool:
    """Whether `path` is a run folder, or the folder of one job."""
    return (path / "run.json").is_file() or bool(job_folders(path))


def read_run_folder(run: Path, number: int | None) -> Job:
    """Job `number` of a run, counted from 1; by default the first."""
    command = _launch_command(run / "run.json")
    folders = job_folders(run)
    files = {folder: sorted(folder.iterdir(), key=str) for folder in folders}
    found: list[tuple[tuple[bool, int], Path, Launch]] = []
    caveats = []
    lives = {}
    for folder in folders:
        scan = None  # so that memory holds one job, however many the run has
        scan, beside = _scan(folder, files[folder])
        if scan:
            lives[folder] = profiler.segment_of(scan.profiler) if len(folders) > 1 else None
            found.append((scan.order(), folder, scan.launch(beside.unstored)))
        else:
            caveats.append(f"{folder.name} holds no whole snapshot, and is left out.")
    if not found:
        cause = "its snapshots are all damaged" if folders else "no monitored job has written to it"
        cause = refusal_in(run.glob("job-*/")) or cause
        raise PeerscopeError(f"{run} holds no record of a job: {cause}")

    found.sort(key=lambda job: job[:2])
    launches = [replace(job[2], number=n) for n, job in enumerate(found, 1)]
    if command and sum(not launch.spawned for launch in launches) == 1:
        launches = [one if one.spawned else replace(one, command=command) for one in launches]
    if number is None and len(found) > 1:
        caveats.append(f"This run holds {len(found)} jobs; this is job 1. Choose with --job N.")
    number = 1 if number is None else number
    if not 1 <= number <= len(found):
        raise PeerscopeError(f"{run} holds {counted(len(found), 'job')}; there is no job {number}")

    if beside.path != (folder := found[number - 1][1]):
        scan = None
        scan, beside = _scan(folder, files[folder])
    if scan is None:
        raise changed(folder)
    inputs = [*run.glob("run.json"), *(path for paths in files.values() for path in paths)]
    segments = [
        replace(life, job=launch.number)
        for (_, folder, _), launch in zip(found, launches, strict=True)
        if (life := lives[folder]) and not launch.spawned
    ]
    job = job_of(scan, beside, launches, launches[number - 1], inputs, caveats)
    return replace(job, segments=segments) if len(segments) > 1 else job


def job_folders(run: Path) -> list[Path]:
    if any(run.glob("node-*.snap")):
        return [run]
    return [job for job in sorted(run.glob("job-*/")) if any(job.glob("node-*.snap"))]


def _launch_command(path: Path) -> str | None:
    if not path.is_file():
        return None
    try:
        settings = json.loads(path.read_bytes())
        if settings["format"] > FORMAT_VERSION:
            raise newer_format(path, settings["format"])
        return shlex.join(settings.get("command", ())) or None
    except (ValueError, KeyError, TypeError) as error:
        raise PeerscopeError(
            f"{path} is damaged ({error}). The run can be read without it: remove it."
        ) from error


def _scan(folder: Path, files: list[Path]) -> tuple[Scan | None, Folder]:
    def named(suffix: str) -> list[Path]:
        return [one for one in files if one.name.endswith(suffix) and one.name.startswith("node-")]

    # First, because a live file goes away once the node file has all that it held.
    copies, live, stale = Copies(), [], []
    for path in named(".live"):
        with contextlib.suppress(FileNotFoundError):
            copy = despite_replacement(path, lambda one: copies.of(one, partial(_open, one)))
            live += [copy] if copy else []
            stale += [] if copy else [path]
    sources = [stored(one, one.stat(), partial(_open, one)) for one in named(".snap")]
    scan, index = scan_of([*sources, *live])
    unstored = finished_unstored(folder)
    if scan and unstored:
        unstored -= set(scan.totals.rank[scan.is_finished].tolist())
    damage = [(one.path, size) for one, size in index.damage()]
    return scan, Folder(folder, damage, stale, unstored, named(".history"))


def _open(path: Path) -> BinaryIO:
    return path.open("rb", buffering=0)
