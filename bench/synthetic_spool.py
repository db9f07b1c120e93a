"""Write a spool's files without MPI, from docs/spool-format.md. The tests use this too."""

import itertools
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

import numpy as np

import synthetic
import synthetic_stacks

_PER_NODE = 64
_STEPS = 1000


@dataclass(frozen=True)
class MadeUpJob:
    """Each rank is in MPI_Allreduce for all but its `useful` seconds."""

    application: str
    seconds: float
    useful: Sequence[float]
    day: date
    account: str = "physics"
    batch_id: int = 1
    killed: bool = False
    queued: float = 0
    nodes: Sequence[str] = ()  # which share the ranks evenly; or else 64 are on each
    crashed: int | None = None  # a rank that ended well before the others were killed
    # Where each rank computes, with the share of its useful seconds.
    code: Mapping[synthetic_stacks.At, float] = field(default_factory=dict)
    private: Sequence[str] = ()  # modules that not all can read

    @property
    def started(self) -> int:
        return int(datetime.combine(self.day, time(1), timezone.utc).timestamp()) * 10**9

    def snapshot(self, rank: int) -> bytes:
        ranks = len(self.useful)
        per_node = ranks // len(self.nodes) if self.nodes else _PER_NODE
        node = self.nodes[rank // per_node] if self.nodes else f"cn{rank // per_node:03}"
        facts = [f"node={node}", f"processors={rank % per_node}", "pml=ucx"]
        facts += ["ended=1"] * self.killed
        if rank == 0:
            facts += [
                f"argument=/opt/{self.application}",
                f"environment=SLURM_JOB_ID={self.batch_id}",
                f"environment=SLURM_JOB_ACCOUNT={self.account}",
            ]
        peers = sorted({(rank + step) % ranks for step in (1, -1, 4, -4, 16, -16)} - {rank})
        size = 80_000
        sections = {
            synthetic.FACTS: synthetic.strings(facts),
            synthetic.NAMES: synthetic.strings(["", "MPI_COMM_WORLD", "MPI_Allreduce"]),
            synthetic.GROUPS: synthetic.group_run(1, 0, ranks, 1),
            synthetic.COMMUNICATORS: synthetic.communicator(1, 0, 1, 0, rank),
            synthetic.TALLIES: synthetic.tallies(_STEPS, size * _STEPS, peers, 0, 0, synthetic.USER)
            + synthetic.tallies(
                _STEPS, 8 * _STEPS, synthetic.EVERY_PEER, 0, 2, synthetic.ALL_TO_ALL
            ),
            synthetic.SIZES: synthetic.sizes(_STEPS, size, peers, synthetic.USER),
            **synthetic.times(self.seconds, self.seconds - self.useful[rank], self.queued),
        }
        state = synthetic.RUNNING if self.killed else synthetic.FINAL
        seconds = self.seconds - 2 * (rank == self.crashed)
        own = synthetic.snapshot(rank, ranks, sections.items(), state, self.started, seconds)
        return own + (self._stacks(range(rank, rank + per_node)) if rank % per_node == 0 else b"")

    def _stacks(self, ranks: range) -> bytes:
        if not self.code:
            return b""
        tables = synthetic_stacks.Tables(self.private)
        stacks = [tables.stack([frame]) for frame in self.code]
        shares = np.array(list(self.code.values()))
        rows = {
            rank: synthetic_stacks.time_rows(shares * self.useful[rank], stacks, 0, 0)
            for rank in ranks
            if rank < len(self.useful)
        }
        return synthetic_stacks.times_snapshot(
            tables.sections(), rows, len(self.useful), self.seconds, self.started
        )

    def write(self, spool: Path, data: bytes | None = None) -> list[Path]:
        """`data` stands in for a finished job's snapshots."""
        folder = spool / self.day.strftime("%Y/%m/%d")
        folder.mkdir(parents=True, exist_ok=True)
        ranks = range(len(self.useful))
        per_file = _PER_NODE if self.killed else len(ranks)
        paths = []
        for first in ranks[::per_file]:
            suffix = "part" if self.killed else "run"
            path = folder / f"{self.batch_id}.{self.batch_id:016x}.{first:016x}.{suffix}"
            path.write_bytes(data or b"".join(map(self.snapshot, ranks[first : first + per_file])))
            ended = self.started + int(self.seconds * 1e9)
            os.utime(path, ns=(ended, ended))
            paths.append(path)
        return paths


def mixed_jobs(count: int, last: date, days: int, seed: int = 0) -> list[MadeUpJob]:
    """Of 4 to 1,024 ranks and 69 on average; a third have a cause, and one in 20 is killed."""
    draw = random.Random(seed)
    jobs = []
    for number in range(count):
        application = min(int(draw.expovariate(0.15)), 39)
        ranks = draw.choices([4, 16, 64, 256, 1024], [30, 30, 28, 10, 2])[0]
        seconds = draw.uniform(60, 20_000)
        useful = [seconds * 0.93] * ranks
        if application % 4 == 1:
            useful[1:] = [seconds * draw.uniform(0.4, 0.7)] * (ranks - 1)
        jobs.append(
            MadeUpJob(
                f"solver{application}",
                seconds,
                useful,
                last - timedelta(days=number % days),
                f"project{draw.randrange(30)}",
                batch_id=1000 + number,
                killed=draw.random() < 0.05,
                queued=seconds / 2 if draw.random() < 0.05 else 0,
            )
        )
    return jobs


def month_of_nodes(
    nodes: int, jobs_each: int, slow: Mapping[str, float], day: date, seed: int
) -> Iterator[tuple[int, MadeUpJob]]:
    """Jobs of 2 to 16 nodes, each with its user's number. `slow` nodes take so many times as long.

    A node's work varies by 2 to 8%, now and then by far more, and the first has up to half more.
    """
    draw = random.Random(seed)
    free = [f"cn{n:04}" for _ in range(jobs_each) for n in draw.sample(range(nodes), nodes)]
    for number in itertools.count(1):
        size = draw.choice([2, 4, 8, 16])
        own, free = sorted(set(free[:size])), free[size:]
        if len(own) < 2:
            return
        spread, seconds = draw.uniform(0.02, 0.08), draw.uniform(600, 6000)
        work = [draw.lognormvariate(0, spread * (4 if draw.random() < 0.02 else 1)) for _ in own]
        work[0] *= draw.uniform(1, 1.5)
        useful = [seconds * one * slow.get(name, 1) for one, name in zip(work, own, strict=True)]
        code = {synthetic_stacks.At("solve"): 0.7, synthetic_stacks.At("assemble"): 0.3}
        job = MadeUpJob("solver", max(useful) * 1.02, np.repeat(useful, 2).tolist(), day)
        yield draw.randrange(30), replace(job, batch_id=number, nodes=own, code=code)
