"""What the pictures of a job, or of .mat files, show."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from peerscope import progress
from peerscope.analyse.binning import to_side
from peerscope.analyse.diff import Runs
from peerscope.errors import PeerscopeError
from peerscope.model import Job, Kind, Traffic, Value
from peerscope.model.job import By
from peerscope.model.traffic import Spreads
from peerscope.render.picture import SIDE, Grid, Panel, Picture, grid
from peerscope.wording import counted, size


def binning_note(width: int, by: str = "rank") -> str:
    return f"Each cell shows the busiest pair of {width} × {width} {by}s." if width > 1 else ""


def of_job(
    job: Job,
    kinds: Sequence[Kind],
    value: Value = "bytes",
    phase: str | None = None,
    comm: str | None = None,
    by: By = "rank",
    title: str | None = None,
) -> Picture:
    """A panel for each kind."""
    panels, averaged = [], False
    for kind in progress.track(kinds, "drawing"):
        binned = to_side(job.traffic(kind, phase=phase, comm=comm, by=by), SIDE)
        total = job.total(kind, phase=phase, comm=comm)
        amount = f"{size(total.bytes)} in {counted(total.messages, 'message')}"
        subtitle = amount if kind in job.kinds else "not recorded"
        panels.append(Panel(_heading(kind), subtitle, grid(binned, value), binned.width))
        averaged |= binned.averaged

    notes = [binning_note(panels[0].width, by)]
    if averaged:
        notes.append("Collective cells are lower bounds.")
    if not job.launch.completed:
        notes.append("The job is incomplete.")
    if title is None:
        parts = [
            f"phase {phase}" if phase is not None else "",
            comm or "",
            job.launch.command or counted(job.ranks, "rank"),
        ]
        title = " · ".join(filter(None, parts))
    labels = job.node_labels if by == "node" else ()
    axes = (f"from {by}", f"to {by}")
    return Picture(panels, value, title, " ".join(filter(None, notes)), axes, labels)


def of_matrices(
    matrices: Sequence[tuple[str, Grid]], value: Value | None = None, title: str | None = None
) -> Picture:
    """A panel for each named matrix. The names tell the unit, as profile2mat writes them."""
    units = {value or ("messages" if "_msg" in name else "bytes") for name, _ in matrices}
    if len(units) > 1:
        raise PeerscopeError("bytes and messages cannot share a colour scale: plot them apart")
    panels = []
    for name, matrix in matrices:
        width = ceil(len(matrix) / SIDE)
        starts = np.arange(0, len(matrix), width)
        cells = np.maximum.reduceat(np.maximum.reduceat(matrix, starts), starts, axis=1)
        panels.append(Panel(name, "", np.where(cells > 0, cells, np.nan), width))
    note = binning_note(max(panel.width for panel in panels))
    return Picture(panels, units.pop(), title or "", note, ("rank", "rank"))


def of_changes(runs: Runs, before: str, after: str) -> Picture:
    """The bytes that each pair gained or lost; or, if the ranks differ, both runs side by side."""
    if not runs.same_ranks:
        panels = [
            replace(of_job(job, runs.kinds[:1]).panels[0], title=f"{when}: {runs.kinds[0]}")
            for when, job in (("Before", runs.before), ("After", runs.after))
        ]
        note = binning_note(max(panel.width for panel in panels))
        return Picture(panels, "bytes", f"{before} → {after}", note)
    panels = []
    for kind in runs.kinds:
        old, new, _ = runs.changed_pairs(kind)
        change = replace(new, bytes=new.bytes - old.bytes)
        change = change.take((change.bytes != 0) & (change.destination < runs.after.ranks))
        binned = to_side(
            Traffic(runs.after.ranks, change, Spreads.empty(), change.source[:0]), SIDE
        )
        totals = " → ".join(size(job.total(kind).bytes) for job in (runs.before, runs.after))
        if len(old) or kind == runs.kinds[0]:
            panels.append(Panel(_heading(kind), totals, grid(binned, "bytes"), binned.width))
    notes = [binning_note(panels[0].width).replace("busiest", "most changed")]
    if "collective" in runs.kinds and runs.by_rank("collective"):
        notes.append("Uniform collectives are left out.")
    return Picture(panels, "bytes", f"{before} → {after}", " ".join(notes), signed=True)


def _heading(kind: Kind) -> str:
    return "RMA" if kind == "rma" else kind.capitalize()
