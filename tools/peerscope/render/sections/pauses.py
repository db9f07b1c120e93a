"""The lines of the application at which ranks are in MPI, or blocked."""

from collections.abc import Callable, Iterator

from peerscope.analyse import functions
from peerscope.analyse.code import Code, code_of
from peerscope.analyse.functions import Pause
from peerscope.model import Job
from peerscope.model.accounting import run_seconds
from peerscope.render.blocks import Block, Cell, Section, Table
from peerscope.render.sections.functions import spread_cells, spread_columns, telling
from peerscope.render.stacks import frame_json
from peerscope.render.time_cells import share_cell, time_cell

_LEAST_SHARE = 0.005


def _section(title: str, key: str, what: str, find: Callable[[Code], list[Pause]]) -> Section:
    def blocks(job: Job) -> Iterator[Block]:
        if (code := telling(job)) is None or not (whole := run_seconds(job)):
            return
        rows: list[list[Cell]] = [
            [
                one.what + " (a file)" * one.on_file,
                str(one.frame or "(not found)"),
                share_cell(one.seconds, whole),
                time_cell(one.seconds),
                *spread_cells(code, one.spread, one.seconds),
            ]
            for one in find(code)
            if one.seconds >= _LEAST_SHARE * whole
        ]
        if rows:
            columns = ["in", "called from", "of the run", "mean", *spread_columns(code)]
            yield Table(columns, rows, text_rows=4, complete=False)

    def as_json(job: Job) -> dict[str, object]:
        if (code := code_of(job)) is None:
            return {}
        return {
            key: [
                {what: one.what, "seconds": one.seconds, **vars(one.spread)}
                | (frame_json(one.frame) if one.frame else {})
                | ({"on_file": True} if one.on_file else {})
                for one in find(code)
            ]
        }

    return Section(title, blocks, as_json)


IN_MPI = _section("Where ranks are in MPI", "mpi_callers", "routine", functions.mpi_waits)
BLOCKED = _section("Where ranks are blocked", "blocked", "in", functions.blocked)
