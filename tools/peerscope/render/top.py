"""One screen of `peerscope top`."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.rates import Rates, per_second
from peerscope.model import Job
from peerscope.render.blocks import Block, Cell, Note, Number, Table
from peerscope.render.calls import call_table
from peerscope.render.sections import core_hours, functions, last_calls
from peerscope.render.text import render_text
from peerscope.wording import counted, duration, percent, rank_list, size

_ROWS = 5


def as_text(job: Job, rates: Rates, state: str, stalled_seconds: float) -> str:
    heading = (
        f"{counted(job.ranks, 'rank')}, {duration(job.launch.seconds or 0)} into the job, {state}. "
        f"Rates are of the last {duration(rates.seconds.max())}."
    )
    totals = [[kind, *_rate_cells(*one)] for kind, one in rates.totals.items()]
    return render_text(
        [
            (heading, [Table(["traffic", "bytes/s", "messages/s"], totals)]),
            ("So far", core_hours.SECTION.blocks(job)),
            ("Functions so far", functions.SECTION.blocks(job)),
            ("Now", last_calls.PLACES.blocks(job)),
            ("Busiest pairs", [_busiest(rates)]),
            ("Time in MPI", _share(job, rates)),
            ("Stalled", _stalled(job, rates, stalled_seconds)),
        ]
    )


def _rate_cells(sent: float, messages: float) -> list[Cell]:
    return [Number(size(sent)), Number(f"{messages:,.{int(0 < messages < 10)}f}")]


def _busiest(rates: Rates) -> Table:
    pairs, speeds = rates.busiest, per_second(rates.busiest, rates.seconds)
    rows = [
        [f"{pairs.source[row]} -> {pairs.destination[row]}", *_rate_cells(*speeds[:, row])]
        for row in range(len(pairs))
    ]
    return Table(["ranks", "bytes/s", "messages/s"], rows)


def _share(job: Job, rates: Rates) -> Iterator[Block]:
    if not np.isnan(shares := rates.mpi_share).all():
        least, most = np.nanargmin(shares), np.nanargmax(shares)
        yield Note(
            f"{percent(float(np.nanmean(shares)), 1)} on average, from "
            f"{percent(shares[least], 1)} at rank {least} to {percent(shares[most], 1)} at "
            f"rank {most}"
        )
    elif job.unfinished:
        yield Note("Not measured. It needs timing (pml_monitoring_time), or --profile.")


def _stalled(job: Job, rates: Rates, least: float) -> Iterator[Block]:
    unfinished, is_stalled = job.unfinished, np.zeros(job.ranks, np.bool_)
    is_stalled[unfinished.chief.rank] = unfinished.chief.seconds >= least
    yield call_table(unfinished, _ROWS, is_stalled)
    seen, silent = unfinished.seen, unfinished.without_calls()
    if len(quiet := silent[(rates.seconds[silent] > 0) & ~rates.has_sent[silent]]):
        yield Note(f"Nothing was sent by {rank_list(quiet)}.")
    if seen.is_stopped.any():
        yield Note(f"Stopped by a signal: {rank_list(seen.rank[seen.is_stopped])}.")
    if seen.ended.any():
        yield Note(f"Ended without finishing: {rank_list(seen.rank[seen.ended])}.")
