"""Read a run folder: choose a job, and say what its snapshots lack."""

import contextlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from peerscope import progress
from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, Amount, Job, Launch, Record
from peerscope.model.arrays import Mask
from peerscope.model.parameters import without_effect
from peerscope.model.profile import STOPPED
from peerscope.model.progress import LastSeen
from peerscope.model.tables import EVERY_PEER, LATER_PEERS, UNKNOWN
from peerscope.read import profiler
from peerscope.read.algorithms import read_algorithms
from peerscope.read.critical_path import read_critical_path
from peerscope.read.history import read_histories
from peerscope.read.last_seen import died_finalizing, last_seen, what_is_lost
from peerscope.read.missing_times import missed_calls, ranks_without_times
from peerscope.read.replaced import despite_replacement
from peerscope.read.sections import Joiner
from peerscope.read.set_up import origin_of, read_set_up
from peerscope.read.stacks import latest_of_each, read_stacks
from peerscope.read.timing import read_timing
from peerscope.read.trace import read_trace, trace_caveats
from peerscope.refusals import finished_unstored, refusal_in
from peerscope.snapshots import FORMAT_VERSION, Snapshot, State, newer_format, split_snapshots
from peerscope.wording import counted, rank_list, size

_LATE_DEATH = "The process was ended inside MPI_Finalize, after other ranks had left it."


@dataclass
class _Scan:
    """The snapshots of one job that count."""

    folder: Path
    first: dict[int, Snapshot] = field(default_factory=dict)
    totals: dict[int, Snapshot] = field(default_factory=dict)
    phases: dict[tuple[object, ...], Snapshot] = field(default_factory=dict)
    profiler: list[Snapshot] = field(default_factory=list)
    stacks: list[Snapshot] = field(default_factory=list)
    has_traffic: bool = True
    damage: list[tuple[Path, int]] = field(default_factory=list)
    stale: list[Path] = field(default_factory=list)
    fault: str | None = None
    unstored: set[int] = field(default_factory=set)  # they finished, and could not write

    @property
    def ranks(self) -> int:
        return next(iter(self.first.values())).ranks

    def add(self, snapshot: Snapshot, live: bool = False) -> None:
        """Those of live files come last."""
        if snapshot.state in (State.PROFILER, State.STACKS):
            (self.stacks if snapshot.state == State.STACKS else self.profiler).append(snapshot)
            return
        rank = snapshot.rank
        earlier = self.first.setdefault(rank, snapshot)
        if earlier.started != snapshot.started:
            self.fault = (
                f"{snapshot.path}: rank {rank} has two different start times (the other is in "
                f"{earlier.path.name}), so two launches wrote to this job's folder"
            )
        elif snapshot.ranks != self.ranks:
            self.fault = (
                f"{snapshot.path}: rank {rank} says that the job has {snapshot.ranks} ranks and "
                f"another says {self.ranks}, so two launches wrote to this job's folder"
            )
        elif snapshot.state == State.PHASE:
            # Keyed, so that the collector's copy, or a copied file, does not count a phase twice.
            batch = snapshot.fact("batch") or (snapshot.taken, snapshot.checksum)
            key = rank, batch, snapshot.fact("phase")
            if not live or key not in self.phases:
                self.phases[key] = snapshot
        elif snapshot.state == State.FINAL or (
            snapshot.state == State.RUNNING and self._is_news(snapshot, live)
        ):
            self.totals[rank] = snapshot

    def _is_news(self, running: Snapshot, live: bool) -> bool:
        known = self.totals.get(running.rank)
        # With MPI sessions a rank may finish, start again and then die.
        if known is None or (running.ended and not live):
            return True
        return known.state != State.FINAL and not known.ended

    def finished(self, rank: int) -> bool:
        return rank in self.totals and self.totals[rank].state == State.FINAL

    def accept_late_deaths(self) -> None:
        """Once one rank has left MPI, mpirun may end the others on their way out of it."""
        late = [rank for rank in self.totals if not self.finished(rank)]
        if not 0 < len(late) < len(self.totals):
            return
        # Open MPI 5.0 also lets ranks leave because another has died. Only one node's clock tells.
        finals = [one for one in self.totals.values() if one.state == State.FINAL]
        first, nodes = min(one.taken for one in finals), {one.fact("node") for one in finals}
        if all(
            died_finalizing(one) and (one.taken >= first or one.fact("node") not in nodes)
            for one in map(self.totals.__getitem__, late)
        ):
            for rank in late:
                last = self.totals[rank]
                caveats = [*last.facts.get("caveat", ()), _LATE_DEATH]
                facts = dict(last.facts, caveat=caveats)
                self.totals[rank] = replace(last, state=State.FINAL, facts=facts)

    def launch(self) -> Launch:
        latest = self.first | self.totals
        facts = latest[0].facts if 0 in latest else {}
        everything = [*latest.values(), *self.phases.values()]
        completed = sum(map(self.finished, self.totals)) == self.ranks
        stopped = any(not (self.finished(rank) or rank in self.unstored) for rank in self.totals)
        return Launch(
            number=0,
            ranks=self.ranks,
            completed=completed,
            has_only_gaps=not (completed or stopped),
            nodes=len({snapshot.fact("node") for snapshot in latest.values()} - {None}) or None,
            command=shlex.join(facts.get("argument", ())) or None,
            # Each rank's own clock at both ends: the clocks of two hosts may differ.
            seconds=max(snapshot.taken - snapshot.started for snapshot in everything) / 1e9,
            openmpi=latest[0].fact("openmpi") if 0 in latest else None,
            spawned=any(snapshot.fact("spawned") == "1" for snapshot in latest.values()),
            **origin_of(latest.get(0)),
        )


def is_run_folder(path: Path) -> bool:
    """Whether `path` is a run folder, or the folder of one job."""
    return (path / "run.json").is_file() or bool(job_folders(path))


def read_run_folder(run: Path, number: int | None) -> Job:
    """Job `number` of a run, counted from 1; by default the first."""
    command = _launch_command(run / "run.json")
    folders = job_folders(run)
    found: list[tuple[tuple[str, int], Path, Launch]] = []
    caveats = []
    lives = {}
    for folder in folders:
        scan = _scan(folder)
        lives[folder] = profiler.segment_of(scan.profiler) if len(folders) > 1 else None
        if scan.first:
            # The OpenMP programs that a script runs beside its MPI jobs come last.
            order = min((s.fact("without_mpi") or "", s.started) for s in scan.first.values())
            found.append((order, folder, scan.launch()))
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

    # Only the last scan was kept, so that memory holds one job however many the run has.
    if scan.folder != found[number - 1][1]:
        scan = _scan(found[number - 1][1])
    inputs = [*run.glob("run.json"), *(path for folder in folders for path in folder.iterdir())]
    segments = [
        replace(life, job=launch.number)
        for (_, folder, _), launch in zip(found, launches, strict=True)
        if (life := lives[folder]) and not launch.spawned
    ]
    job = _job(scan, launches[number - 1], launches, caveats, inputs)
    return replace(job, segments=segments) if len(segments) > 1 else job


def job_of_snapshots(
    snapshots: Sequence[Snapshot], damage: list[tuple[Path, int]], inputs: list[Path]
) -> Job:
    """A job that has no folder, so nothing else is read. Each rank's snapshots must be in order."""
    scan = _Scan(Path(os.devnull), damage=damage)
    for snapshot in snapshots:
        scan.add(snapshot)
    scan.accept_late_deaths()
    launch = replace(scan.launch(), number=1)
    return _job(scan, launch, [launch], [], inputs)


def job_folders(run: Path) -> list[Path]:
    if any(run.glob("node-*.snap")):
        return [run]
    return sorted({path.parent for path in run.glob("job-*/node-*.snap")})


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


def _scan(folder: Path) -> _Scan:
    scan = _Scan(folder)

    def read(path: Path, data: bytes) -> list[Snapshot]:
        snapshots, damaged = split_snapshots(path, data)
        if damaged:
            scan.damage.append((path, damaged))
        return snapshots

    # First, because a live file goes away once the node file has all that it held.
    live = []
    for path in sorted(folder.glob("node-*.live")):
        with contextlib.suppress(FileNotFoundError):
            if (data := despite_replacement(path, Path.read_bytes)) is None:
                scan.stale.append(path)
            else:
                live += read(path, data)
    for path in progress.track(sorted(folder.glob("node-*.snap")), "reading"):
        for snapshot in read(path, path.read_bytes()):
            scan.add(snapshot)
    for snapshot in live:
        scan.add(snapshot, live=True)
    if scan.profiler and not scan.first:
        scan.has_traffic = False
        for snapshot in profiler.as_totals(scan.profiler):
            scan.add(snapshot)
    scan.accept_late_deaths()
    scan.unstored = {rank for rank in finished_unstored(folder) if not scan.finished(rank)}
    return scan


def _job(
    scan: _Scan, launch: Launch, launches: list[Launch], caveats: list[str], inputs: list[Path]
) -> Job:
    if scan.fault:
        raise PeerscopeError(scan.fault)
    totals = [scan.totals[rank] for rank in sorted(scan.totals)]
    by_phase: dict[str, list[Snapshot]] = {}
    for snapshot in sorted(scan.phases.values(), key=lambda snapshot: snapshot.taken):
        by_phase.setdefault(snapshot.fact("phase") or "", []).append(snapshot)
    everything = [*totals, *scan.phases.values()]
    joiner = Joiner(everything, scan.ranks)
    record = joiner.record(totals)
    phases = {name: joiner.record(snapshots) for name, snapshots in by_phase.items()}

    recorded, completed = np.zeros((2, scan.ranks), np.bool_)
    recorded[list(scan.totals)] = True
    completed[list(filter(scan.finished, scan.totals))] = True
    latest = dict(sorted((scan.first | scan.totals).items()))
    nodes: dict[str, int] = {}
    node_of_rank = np.full(scan.ranks, UNKNOWN, np.int32)
    for rank, snapshot in latest.items():
        if (node := snapshot.fact("node")) is not None:
            node_of_rank[rank] = nodes.setdefault(node, len(nodes))

    records = profiler.without_copies(scan.profiler)
    profile, profile_caveats = profiler.read_profile(records, scan.folder)
    path, path_caveats = read_critical_path(records, scan.folder, scan.ranks)
    trace = read_trace(records, scan.folder, scan.ranks)

    sampled = latest_of_each(scan.stacks)
    timing, timing_caveats = read_timing(totals)
    dead = {r: one for r, one in scan.totals.items() if not (completed[r] or r in scan.unstored)}
    unfinished = last_seen(dead, record, timing)
    history, history_caveats = read_histories(scan.folder)
    missing = list(ranks_without_times(latest, records, scan.ranks))
    if profile:
        missing += missed_calls(profile, record, phases.get(STOPPED), records)

    set_up, algorithms = read_set_up(latest), read_algorithms(totals, record, not unfinished)
    has_windows = any(entry.kind == "rma" for entry in record.ledger)
    return Job(
        launch=launch,
        launches=launches,
        kinds=KINDS if scan.has_traffic else (),
        totals=record,
        recorded=recorded,
        completed=completed,
        node_of_rank=node_of_rank,
        caveats=[
            *_gaps(scan, recorded, unfinished),
            *history_caveats,
            *_omissions(record),
            *_ranks_caveats([*everything, *scan.profiler], scan.ranks),
            *timing_caveats,
            *without_effect(set_up, algorithms.served, has_windows),
            *dict.fromkeys(one for of in sampled for one in of.facts.get("caveat", ())),
            *missing,
            *profile_caveats,
            *caveats,
            *(one for one in path_caveats if one not in profile_caveats),
            *(trace_caveats(trace, completed) if trace else ()),
        ],
        inputs=inputs,
        nodes=list(nodes),
        phases=phases,
        facts={rank: snapshot.facts for rank, snapshot in latest.items()},
        folder=scan.folder,
        unfinished=unfinished,
        history=history,
        profile=profile,
        lifecycle=profiler.read_lifecycle(records),
        critical_path=path,
        trace=trace,
        missing=missing,
        timing=timing,
        stacks=read_stacks(sampled, scan.ranks),
        algorithms=algorithms,
        set_up=set_up,
    )


def _gaps(scan: _Scan, recorded: Mask, unfinished: Mapping[int, LastSeen]) -> list[str]:
    caveats = []
    refusal = refusal_in([scan.folder])
    if len(missing := np.flatnonzero(~recorded)):
        caveats.append(
            f"No totals were recorded for {rank_list(missing)}: that traffic is missing."
        )
        if (
            not refusal
            and not (scan.damage or scan.unstored)
            and all(map(scan.finished, scan.first))
        ):
            caveats[-1] += (
                " The job finished, so peerscope did not run there, or their node's file was not "
                "written or not copied. Every host needs peerscope under the same path."
            )
    if refusal:
        caveats.append(f"Traffic is missing because {refusal}")
    caveats += what_is_lost(unfinished)
    if scan.unstored:
        caveats.append(
            f"{rank_list(sorted(scan.unstored)).capitalize()} finished, but could not store the "
            "last counts, as on a full disk: traffic after the last snapshot is missing."
        )
    if scan.stale:
        caveats.append(
            f"{scan.stale[0].name} was replaced whenever it was read, so its node's latest counts "
            "are missing. Try again."
        )
    if scan.damage:
        others = len(scan.damage) - 1
        caveats.append(
            f"{counted(sum(count for _, count in scan.damage), 'damaged byte')} in "
            f"{scan.damage[0][0].name}{' and ' + counted(others, 'other file') if others else ''} "
            "had to be skipped."
        )
    return caveats


def _omissions(record: Record) -> list[str]:
    caveats = []
    counters, memberships = record.counters, record.memberships
    uniform = counters.membership[(counters.peer == EVERY_PEER) | (counters.peer == LATER_PEERS)]
    if len(lost := uniform[memberships.peers[uniform] == UNKNOWN]):
        caveats.append(
            f"The members of {record.names[memberships.name[lost[0]]]} were not recorded, so some "
            f"collective traffic of {rank_list(np.unique(memberships.rank[lost]))} is missing."
        )
    if sent := sum((e.other_jobs for e in record.ledger if e.kind != "collective"), Amount()):
        caveats.append(
            f"Traffic with processes of other jobs, {size(sent.bytes)} in "
            f"{counted(sent.messages, 'message')}, is outside the matrices and totals."
        )
    return caveats


def _ranks_caveats(snapshots: Sequence[Snapshot], ranks: int) -> list[str]:
    said_by: dict[str, set[int]] = {}
    for snapshot in snapshots:
        for sentence in snapshot.facts.get("caveat", ()):
            said_by.setdefault(sentence, set()).add(snapshot.rank)
    return [
        sentence if len(who) == ranks else f"{sentence} ({rank_list(sorted(who))})"
        for sentence, who in said_by.items()
    ]
