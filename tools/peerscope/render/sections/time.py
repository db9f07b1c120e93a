"""Elapsed, MPI and compute time, and their spread over ranks."""

from collections.abc import Iterator, Mapping

from peerscope.analyse.course import steps_of
from peerscope.analyse.times import OverRanks, kinds_of_call
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of, covers_run, times_of
from peerscope.model.arrays import Floats, Ints, rows_of
from peerscope.model.breakdown import Breakdown, Use
from peerscope.model.rank_times import stopped_seconds
from peerscope.render.blocks import Block, Cell, Note, Section, Table, known
from peerscope.render.time_cells import (
    OVER_RANKS_COLUMNS,
    over_ranks_cells,
    share_cell,
    time_cell,
    times_json,
)
from peerscope.render.uses import LEAST_SHARE
from peerscope.wording import USE_NAMES, duration, percent

_FURTHER: tuple[Use, ...] = ("files", "kernel", "asleep", "processor_wait")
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


def rows_of_table(job: Job) -> tuple[Ints, Mapping[str, Floats]] | None:
    """The ranks, and their seconds for each row. A use has its own row if it shows in the bar."""
    if (times := times_of(job)) is None:
        return None
    breakdown = breakdown_of(job)
    if breakdown is None or not covers_run(job):
        return times.ranks, times.parts()
    further = {use: breakdown.of(use) for use in _FURTHER}
    further["stopped"] = breakdown.of("stopped") - breakdown.job_stopped
    least = LEAST_SHARE * breakdown.run_seconds
    shown = {USE_NAMES[use]: one for use, one in further.items() if one.mean() >= least}
    if not shown:
        return times.ranks, times.parts()
    return breakdown.ranks, {
        "elapsed": breakdown.elapsed,
        "MPI": breakdown.of("mpi", "mpi_io"),
        "compute": breakdown.of("computing"),
        **shown,
    }


def _of_whole_job(job: Job) -> Breakdown | None:
    return None if job.profile and job.profile.only_rank is not None else breakdown_of(job)


def _blocks(job: Job) -> Iterator[Block]:
    if (shown := rows_of_table(job)) is None:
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
    if breakdown := _of_whole_job(job):
        yield Note(" ".join(_remarks(job, breakdown)))


def _remarks(job: Job, breakdown: Breakdown) -> Iterator[str]:
    if job.profile is None and job.timing is not None:
        kinds = kinds_of_call(job.timing, breakdown)
        whole = sum(one.seconds for one in kinds)
        shares = [
            f"{_PLURALS.get(one.name, one.name)} {percent(one.seconds, whole)}"
            for one in kinds[:_LISTED_KINDS]
            if one.seconds >= whole / 100
        ]
        if shares:
            yield f"MPI time: {', '.join(shares)}."
        if breakdown.error_seconds is None and (estimated := float(breakdown.estimated.sum())):
            yield f"{percent(estimated, breakdown.in_mpi.sum())} of it is estimated from a sample."
    inside = float(breakdown.processor_wait_in_mpi.mean())
    if covers_run(job) and inside >= LEAST_SHARE * breakdown.run_seconds:
        yield (
            f"Of the waiting for a processor, {duration(inside)} fell within MPI calls, and is "
            "part of their times elsewhere."
        )
    if job.profile is not None and (stopped := stopped_seconds(job.profile)):
        yield f"Recording was stopped for {duration(stopped)}, which this table leaves out."
    own = float(breakdown.own.max())
    yield f"peerscope's own cost: about {duration(own)} ({percent(own, breakdown.run_seconds)})."


def _json(job: Job) -> dict[str, object]:
    if (times := times_of(job)) is None:
        return {}
    keys = ("rank", "elapsed_seconds", "mpi_seconds", "compute_seconds")
    columns = (times.ranks, times.elapsed, times.mpi, times.compute)
    summaries = _summaries(times.ranks, times.parts())
    details = {
        "over_ranks": {name.lower(): vars(one) for name, one in summaries.items()},
        "ranks": (dict(zip(keys, row, strict=True)) for row in rows_of(*columns)),
    }
    document = times_json(times) | details
    if breakdown := _of_whole_job(job):
        document["own_seconds"] = float(breakdown.own.max())
        if job.profile is None:
            document["estimated_seconds"] = float(breakdown.estimated.mean())
        document |= _timing_json(job, breakdown)
    return {"time": document}


def _timing_json(job: Job, breakdown: Breakdown) -> dict[str, object]:
    document: dict[str, object] = {}
    if job.timing:
        document["by_kind"] = [vars(one) for one in kinds_of_call(job.timing, breakdown)]
    if steps := steps_of(job):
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
