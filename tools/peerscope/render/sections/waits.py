"""Who waits for whom, and each rank's share of the critical path."""

from collections.abc import Iterator
from itertools import islice

from peerscope.analyse import waits
from peerscope.analyse.efficiency import whole_run
from peerscope.model import Job
from peerscope.model.critical_path import CriticalPath
from peerscope.model.profile import Site
from peerscope.render.blocks import (
    Block,
    Cell,
    Note,
    Number,
    Routine,
    Section,
    Table,
    count_cell,
    known,
)
from peerscope.render.heat_maps import page, subjects
from peerscope.render.time_cells import share_cell, time_cell
from peerscope.wording import duration, without_parameters

_TABLE_ROWS = 500
_PAGE_SIDE = 128
# The shares of a path through few ranks add up to its length, but for rounding.
_ROUNDING_SECONDS = 1e-6


def _source(site: Site | None) -> str:
    if site is None:
        return ""
    function = without_parameters(site.function) if site.function else None
    return f"{function} ({site.source})" if function and site.file else function or site.source


def _with_sites(path: CriticalPath) -> Iterator[tuple[waits.Wait, Site | None]]:
    for rank, on, routine, site, time in path.waits.rows():
        wait = waits.Wait(rank, on, path.names[routine], time / 1e9)
        yield wait, path.sites[site] if site >= 0 else None


def wait_blocks(job: Job, text_rows: int = 5) -> Iterator[Block]:
    path = job.critical_path
    if path is None or (whole := whole_run(path)) is None:
        return
    if not len(path.waits):
        yield Note("No rank waited for another.")
        return
    rows: list[list[Cell]] = [
        [
            Number(str(wait.rank)),
            Number(str(wait.on)),
            Routine(wait.routine, wait.rank),
            _source(site),
            time_cell(wait.seconds),
            share_cell(wait.seconds, whole.elapsed_seconds),
        ]
        for wait, site in islice(_with_sites(path), max(text_rows, _TABLE_ROWS))
    ]
    yield page.widget("wait-map", subjects.of_waits(path, job.ranks, _PAGE_SIDE))
    is_whole = len(rows) == len(path.waits)
    yield Table(["rank", "waits for", "in", "at", "time", "of the run"], rows, text_rows, is_whole)
    if not is_whole:
        yield Note(f"These are the longest of {len(path.waits):,}.")


def total_blocks(job: Job, text_rows: int = 3) -> Iterator[Block]:
    if job.critical_path and (found := waits.waited_for(job.critical_path)):
        whole = sum(one.seconds for one in found)
        rows: list[list[Cell]] = [
            [
                Number(str(one.rank)),
                count_cell(one.waiters),
                time_cell(one.seconds),
                share_cell(one.seconds, whole),
                time_cell(one.own_seconds),
            ]
            for one in found
        ]
        columns = ["rank", "ranks waiting", "their waits", "of all waits", "its own waits"]
        yield Table(columns, rows, text_rows)
        if found[0].own_seconds * found[0].waiters >= found[0].seconds / 2:
            yield Note("A rank with long waits of its own may only pass on another's delay.")


def share_blocks(job: Job, text_rows: int = 3) -> Iterator[Block]:
    path = job.critical_path
    if path is None or (whole := whole_run(path)) is None:
        return
    length = whole.critical_path_seconds
    yield Table(
        ["rank", "time", "share"],
        [
            [Number(str(rank)), time_cell(seconds), share_cell(seconds, length)]
            for rank, seconds in path.shares.items()
        ],
        text_rows,
    )
    if (rest := length - sum(path.shares.values())) > _ROUNDING_SECONDS:
        yield Note(
            f"These are lower bounds: the path crosses more ranks than it can name, and "
            f"{duration(rest)} of it is not assigned."
        )


def _waits_json(job: Job) -> dict[str, object]:
    if (path := job.critical_path) is None:
        return {}
    return {
        "waits": [vars(wait) for wait in waits.by_routine(path)],
        "wait_sites": [
            known(**vars(wait), **vars(site)) for wait, site in _with_sites(path) if site
        ],
    }


def _totals_json(job: Job) -> dict[str, object]:
    path = job.critical_path
    return {"waited_for": list(map(vars, waits.waited_for(path)))} if path else {}


def _shares_json(job: Job) -> dict[str, object]:
    path = job.critical_path
    if path is None or (whole := whole_run(path)) is None:
        return {}
    return {
        "critical_path": [
            {"rank": rank, "seconds": seconds, "share": seconds / whole.critical_path_seconds}
            for rank, seconds in path.shares.items()
        ]
    }


SECTION = Section("Who waits for whom", wait_blocks, _waits_json)
TOTALS = Section("Ranks waited for", total_blocks, _totals_json)
SHARES = Section("Critical path by rank", share_blocks, _shares_json)
