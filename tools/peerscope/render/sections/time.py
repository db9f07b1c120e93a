"""Elapsed, MPI and compute time, and their spread over ranks."""

from collections.abc import Iterator, Mapping

from peerscope.analyse.balance import Balance, balance_of, kinds_of_call
from peerscope.analyse.course import steps_of
from peerscope.analyse.times import Floats, OverRanks, stopped_seconds
from peerscope.model import Job
from peerscope.model.arrays import Ints, rows_of
from peerscope.model.timing import Timing
from peerscope.render.blocks import Block, Cell, Note, Section, Table, known
from peerscope.render.shown_times import measured_times, shown_times, with_processor_wait
from peerscope.render.time_cells import (
    OVER_RANKS_COLUMNS,
    over_ranks_cells,
    share_cell,
    time_cell,
    times_json,
)
from peerscope.wording import duration, percent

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


def _summaries(ranks: Ints, parts: Mapping[str, Floats]) -> dict[str, OverRanks]:
    return {name: OverRanks.of(seconds, ranks) for name, seconds in parts.items()}


def _blocks(job: Job) -> Iterator[Block]:
    if (shown := shown_times(job)) is None:
        return
    ranks, parts = shown
    summaries, several = _summaries(ranks, parts), len(ranks) > 1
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
    if each := with_processor_wait(job):
        inside = float(each.processor_wait_in_mpi.mean())
        yield (
            f"Of the waiting for a processor, {duration(inside)} fell within MPI calls, and is "
            "part of their times elsewhere."
        )
    if job.profile is not None and (stopped := stopped_seconds(job.profile)):
        yield f"Recording was stopped for {duration(stopped)}, which this table leaves out."
    own = float(balance.own.max())
    yield f"peerscope's own cost: about {duration(own)} ({percent(own, balance.seconds)})."


def _json(job: Job) -> dict[str, object]:
    if (times := measured_times(job)) is None:
        return {}
    keys = ("rank", "elapsed_seconds", "mpi_seconds", "compute_seconds")
    columns = (times.ranks, times.elapsed, times.mpi, times.compute)
    summaries = _summaries(times.ranks, times.parts())
    details = {
        "over_ranks": {name.lower(): vars(one) for name, one in summaries.items()},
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
