"""Which of a job's snapshots count. docs/run-folder.md has the rules."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from peerscope.model import Launch
from peerscope.model.arrays import Ints, Mask, run_starts
from peerscope.model.timing import UsageFlag
from peerscope.read import algorithms
from peerscope.read.index import Index, Snapshots, read_index
from peerscope.read.rows import Rows
from peerscope.read.set_up import origin_of
from peerscope.read.sources import Source, held
from peerscope.snapshots import Snapshot, State, bare_snapshot


@dataclass(frozen=True, eq=False)
class Scan:
    """`first`, `totals` and `latest` are in the order of their ranks."""

    files: Index  # the others are of another, if the profiler ran without the components
    first: Snapshots
    totals: Snapshots
    latest: Snapshots  # a rank's totals, or else its first
    phases: Snapshots  # in the order they were taken
    profiler: list[Snapshot]
    stacks: Snapshots
    served: list[algorithms.Sums]  # of every snapshot, whether it counts or not
    fault: str | None

    @property
    def ranks(self) -> int:
        return int(self.first.header("ranks")[0])

    @property
    def has_traffic(self) -> bool:
        return self.first.index is self.files

    @cached_property
    def died_late(self) -> Mask:
        """Of the totals. Once one rank has left MPI, mpirun may end the others on their way out."""
        is_final = self.totals.of_type(State.FINAL)
        late, none = self.totals.take(~is_final), np.zeros(len(is_final), np.bool_)
        if not 0 < len(late) < len(is_final) or not late.has_fact("ended", "1").all():
            return none
        # Open MPI 5.0 also lets ranks leave because another has died. Only one node's clock tells.
        taken, node = self.totals.header("taken"), self.totals.fact("node")[1]
        is_later = (taken >= taken[is_final].min()) | ~np.isin(node, node[is_final])
        usage = Rows(late, "usage")
        is_finalizing = usage.counts.all() and (usage["flags"] & UsageFlag.FINALIZING.value).all()
        return ~is_final if is_finalizing and is_later[~is_final].all() else none

    @cached_property
    def is_finished(self) -> Mask:
        """Of the totals."""
        return self.totals.of_type(State.FINAL) | self.died_late

    def launch(self, unstored: Collection[int] = ()) -> Launch:
        """`unstored` are the ranks that finished, and could not write."""
        latest, everything = self.latest, self.latest + self.phases
        facts = latest.facts_of(0) if (has_first := latest.rank[0] == 0) else {}
        completed = int(self.is_finished.sum()) == self.ranks
        stopped = not np.isin(self.totals.rank[~self.is_finished], list(unstored)).all()
        started = int(latest.take(slice(1)).header("started")[0])
        return Launch(
            number=0,
            ranks=self.ranks,
            completed=completed,
            has_only_gaps=not (completed or stopped),
            nodes=len(latest.fact("node")[0]) or None,
            command=shlex.join(facts.get("argument", ())) or None,
            # Each rank's own clock at both ends: the clocks of two hosts may differ.
            seconds=int((everything.header("taken") - everything.header("started")).max()) / 1e9,
            openmpi=facts["openmpi"][-1] if "openmpi" in facts else None,
            spawned=bool(latest.has_fact("spawned", "1").any()),
            **(origin_of(facts, started, latest.path(0)) if has_first else {}),
        )

    def order(self) -> tuple[bool, int]:
        """Among a run's jobs. The OpenMP programs that a script runs beside MPI jobs come last."""
        without_mpi = bool(self.first.has_fact("without_mpi").all())
        return without_mpi, int(self.first.header("started").min())


def scan_of(sources: Sequence[Source], by_time: bool = False) -> tuple[Scan | None, Index]:
    """None if they hold no rank's snapshot. Unless `by_time`, those of live files come last."""
    files, served = read_index(sources, algorithms.sums_of)
    every = files.all
    if by_time:
        every = every.take(np.argsort(every.header("taken"), kind="stable"))
    is_profilers, is_stacks = every.of_type(State.PROFILER), every.of_type(State.STACKS)
    # The spool's would lead to the files that they name.
    profiler = [] if by_time else list(every.take(is_profilers))
    own = every.take(~is_profilers & ~is_stacks)
    if by_time:
        own = own.take(own.of_type(State.RUNNING) | own.of_type(State.FINAL))
    if not len(own) and profiler:
        own = read_index(_as_totals(profiler), len)[0].all
    if not len(own):
        return None, files
    own, fault = _of_one_launch(own)
    is_live = np.array([one.is_live for one in own.index.sources])[own.header("source")] & (
        not by_time
    )
    is_running = own.of_type(State.RUNNING)
    has_ended = is_running & own.has_fact("ended", "1")
    # With MPI sessions a rank may finish, start again and then die.
    by_worth = np.concatenate(
        [
            np.flatnonzero(is_running & ~has_ended),
            np.flatnonzero(has_ended & is_live)[::-1],
            np.flatnonzero(own.of_type(State.FINAL) | (has_ended & ~is_live)),
        ]
    )
    backwards = np.arange(len(own))[::-1]
    is_phase = own.of_type(State.PHASE)
    return Scan(
        files,
        first=_last_of_each(own, backwards),
        totals=_last_of_each(own, by_worth),
        latest=_last_of_each(own, np.concatenate([backwards, by_worth])),
        phases=_without_copies(own.take(is_phase), is_live[is_phase]),
        profiler=profiler,
        stacks=every.take(is_stacks),
        served=served,
        fault=fault,
    ), files


def _as_totals(profiler: Sequence[Snapshot]) -> list[Source]:
    """Snapshots of no traffic, which stand in for the components' in a job that had none."""
    by_path: dict[Path, list[bytes]] = {}
    for one in profiler:
        state = State.FINAL if one.fact("finalized") else State.RUNNING
        by_path.setdefault(one.path, []).append(bare_snapshot(one, state))
    return [held(path, b"".join(parts)) for path, parts in by_path.items()]


def _last_of_each(snapshots: Snapshots, order: Ints) -> Snapshots:
    """For each rank, its last among these positions."""
    last = np.full(int(snapshots.rank.max()) + 1, -1)
    last[snapshots.rank[order]] = order
    return snapshots.take(last[last >= 0])


def _of_one_launch(own: Snapshots) -> tuple[Snapshots, str | None]:
    rank, ranks, started = own.rank, own.header("ranks"), own.header("started")
    first = np.zeros(int(rank.max()) + 1, np.int64)
    first[rank[::-1]] = np.arange(len(own))[::-1]
    is_restarted = started != started[first[rank]]
    if not len(strays := np.flatnonzero(is_other := is_restarted | (ranks != ranks[0]))):
        return own, None
    at = strays[-1]
    if is_restarted[at]:
        sign = f"has two different start times (the other is in {own.path(first[rank[at]]).name})"
    else:
        sign = f"says that the job has {ranks[at]} ranks and another says {ranks[0]}"
    fault = f"{own.path(at)}: rank {rank[at]} {sign}, so two launches wrote to this job's folder"
    return own.take(~is_other), fault


def _without_copies(phases: Snapshots, is_live: Mask) -> Snapshots:
    """So that the collector's copy, or a copied file, does not count a phase twice."""
    if not len(phases):
        return phases
    batch, taken = phases.fact("batch")[1], phases.header("taken")
    unnumbered = [np.where(batch < 0, one, 0) for one in (taken, phases.header("checksum"))]
    keys = [phases.rank, batch, phases.fact("phase")[1], *unnumbered]
    position = np.arange(len(phases))
    order = np.lexsort([np.where(is_live, position, -position), is_live, *keys])
    kept = np.sort(order[run_starts(*(key[order] for key in keys))])
    return phases.take(kept[np.argsort(taken[kept], kind="stable")])
