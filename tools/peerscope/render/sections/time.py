"""Elapsed, MPI and compute time, and their spread over ranks."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.balance import Balance, balance_of, efficiencies, kinds_of_call
from peerscope.analyse.course import steps_of
from peerscope.analyse.times import OverRanks, RankTimes, rank_times
from peerscope.model import Job
from peerscope.model.arrays import rows_of
from peerscope.model.timing import Timing
from peerscope.render.blocks import Block, Cell, Note, Number, Section, Table, known
from peerscope.render.time_cells import (
    OVER_RANKS_COLUMNS,
    over_ranks_cells,
    share_cell,
    time_cell,
    times_json,
)
from peerscope.wording import duration, percent

_LISTED_RANKS = 1024
_LISTED_KINDS = 4
_PLURALS = {
    "send": "sends",
    "receive": "receives",
    "probe": "probes",
    "post": "starting requests",
    "wait": "waits",
    "poll": "tests and probes",
    "one_sided": "puts and gets",
    "synchronisation": "window synchronisation",
    "file": "MPI-IO",
    "other": "other routines",
}


def _times(job: Job) -> RankTimes | None:
    """The profiler's, which are exact, if it ran."""
    if job.profile is not None:
        return rank_times(job.profile)
    return balance.times if (balance := balance_of(job)) else None


def _summaries(times: RankTimes) -> dict[str, OverRanks]:
    return {name: OverRanks.of(seconds, times.ranks) for name, seconds in times.parts().items()}


def _blocks(job: Job) -> Iterator[Block]:
    if (times := _times(job)) is None:
        return
    summaries, several = _summaries(times), len(times.ranks) > 1
    rows: list[list[Cell]] = [
        [
            name,
            share_cell(over_ranks.mean_seconds, summaries["elapsed"].mean_seconds),
            *(over_ranks_cells(over_ranks) if several else [time_cell(over_ranks.mean_seconds)]),
        ]
        for name, over_ranks in summaries.items()
    ]
    yield Table(["", "share", *(OVER_RANKS_COLUMNS if several else ["time"])], rows)
    if (job.profile is None or job.profile.only_rank is None) and (balance := balance_of(job)):
        yield Note(" ".join(_remarks(job, balance)))


def _remarks(job: Job, balance: Balance) -> Iterator[str]:
    if job.profile is None and job.timing is not None:
        kinds = kinds_of_call(job.timing)
        whole = sum(one.seconds for one in kinds)
        shares = [
            f"{_PLURALS.get(one.name, one.name)} {percent(one.seconds, whole)}"
            for one in kinds[:_LISTED_KINDS]
            if one.seconds >= whole / 100
        ]
        if shares:
            yield f"MPI time: {', '.join(shares)}."
        if estimated := float(balance.estimated.sum()):
            yield f"{percent(estimated, balance.mpi.sum())} of it is estimated from a sample."
    if job.critical_path is None and (factors := efficiencies(job)):
        balanced = f"load balance {factors.load_balance:.2f}"
        if len(job.nodes) > 1:
            balanced += (
                f" ({factors.load_balance_within_nodes:.2f} within nodes, "
                f"{factors.load_balance_between_nodes:.2f} between)"
            )
        yield (
            f"Parallel efficiency {factors.parallel:.2f}: {balanced}, "
            f"communication {factors.communication:.2f}."
        )
    own = float(balance.own.max())
    yield f"peerscope's own cost: about {duration(own)} ({percent(own, balance.seconds)})."


def _rank_blocks(job: Job) -> Iterator[Block]:
    if (times := _times(job)) is None or (job.profile and job.profile.only_rank is not None):
        return
    compute = times.compute
    rows: list[list[Cell]] = [
        [
            Number(str(times.ranks[row])),
            *(time_cell(seconds[row]) for seconds in (times.elapsed, compute, times.mpi)),
            share_cell(times.mpi[row], times.elapsed[row]),
        ]
        for row in np.argsort(-times.mpi, kind="stable")[:_LISTED_RANKS]
    ]
    yield Table(["rank", "elapsed", "compute", "MPI", "MPI share"], rows)


def _json(job: Job) -> dict[str, object]:
    if (times := _times(job)) is None:
        return {}
    keys = ("rank", "elapsed_seconds", "mpi_seconds", "compute_seconds")
    columns = (times.ranks, times.elapsed, times.mpi, times.compute)
    details = {
        "over_ranks": {name.lower(): vars(one) for name, one in _summaries(times).items()},
        "ranks": [dict(zip(keys, row, strict=True)) for row in rows_of(*columns)],
    }
    document = times_json(times) | details
    if (job.profile is None or job.profile.only_rank is None) and (balance := balance_of(job)):
        document["own_seconds"] = float(balance.own.max())
        if job.profile is None:
            document["estimated_seconds"] = float(balance.estimated.mean())
        document |= _timing_json(job.timing) if job.timing else {}
    return {"time": document}


def _timing_json(timing: Timing) -> dict[str, object]:
    document: dict[str, object] = {"by_kind": [vars(one) for one in kinds_of_call(timing)]}
    if steps := steps_of(timing):
        memory = steps.most_resident
        document["over_time"] = [
            known(
                to_seconds=end,
                mpi_percent=100 * share,
                most_resident_bytes=None if memory is None else round(memory[step]),
            )
            for step, (end, share) in enumerate(rows_of(steps.ends, steps.mpi_share))
        ]
    return document


SECTION = Section("Time", _blocks, _json)
BY_RANK = Section("Time by rank", _rank_blocks, in_text=False)
