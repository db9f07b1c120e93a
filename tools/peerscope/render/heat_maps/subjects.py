"""The heat maps of a job's traffic and waits, of .mat files, and of changes between two runs."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from peerscope import progress
from peerscope.analyse.binning import busiest_in_cells, to_side
from peerscope.analyse.diff import Runs
from peerscope.errors import PeerscopeError
from peerscope.model import Job, Kind, Pairs, Traffic, Value
from peerscope.model.critical_path import CriticalPath
from peerscope.model.job import By
from peerscope.model.traffic import VALUES
from peerscope.render.heat_maps import Grid, HeatMap, Panel
from peerscope.wording import counted, size

# Few enough that every cell of a picture gets two pixels or more.
_SIDE = 256


def _binning_note(width: int, by: str = "rank") -> str:
    return f"Each cell shows the busiest pair of {width} × {width} {by}s." if width > 1 else ""


def of_job(
    job: Job,
    kinds: Sequence[Kind],
    value: Value = "bytes",
    phase: str | None = None,
    comm: str | None = None,
    by: By = "rank",
    title: str | None = None,
) -> HeatMap:
    """A panel for each kind."""
    panels = []
    for kind in progress.track(kinds, "drawing"):
        binned = to_side(job.traffic(kind, phase=phase, comm=comm, by=by), _SIDE)
        total = job.total(kind, phase=phase, comm=comm)
        amount = f"{size(total.bytes)} in {counted(total.messages, 'message')}"
        panel = Panel.of(binned, _heading(kind), amount)
        is_recorded = kind in job.kinds
        panels.append(panel if is_recorded else replace(panel, subtitle="", blank="not recorded"))

    notes = [_binning_note(panels[0].width, by)]
    if any(panel.averaged for panel in panels):
        notes.append("Collective cells are lower bounds.")
    if job.launch.has_only_gaps:
        notes.append("The record has gaps.")
    elif not job.launch.completed:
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
    return HeatMap(panels, value, title, " ".join(filter(None, notes)), axes, labels)


def of_matrices(
    matrices: Sequence[tuple[str, Grid]], value: Value | None = None, title: str | None = None
) -> HeatMap:
    """A panel for each named matrix. The names tell the unit, as profile2mat writes them."""
    units = {value or ("messages" if "_msg" in name else "bytes") for name, _ in matrices}
    if len(units) > 1:
        raise PeerscopeError("bytes and messages cannot share a colour scale: plot them apart")
    panels, unit = [], units.pop()
    for name, matrix in matrices:
        width = ceil(len(matrix) / _SIDE)
        starts = np.arange(0, len(matrix), width)
        cells = np.maximum.reduceat(np.maximum.reduceat(matrix, starts), starts, axis=1)
        rows, columns = np.nonzero(cells)
        values = {str(unit): cells[rows, columns]}
        panels.append(Panel(len(matrix), width, rows * width, columns * width, values, title=name))
    note = _binning_note(max(panel.width for panel in panels))
    return HeatMap(panels, unit, title or "", note, ("rank", "rank"))


def of_changes(runs: Runs, before: str, after: str) -> HeatMap:
    """What each pair gained or lost. If no pair changed or the ranks differ, both runs' traffic."""
    if not runs.kinds:
        raise PeerscopeError("there is nothing to draw: the runs do not both record traffic")
    title = f"{before} → {after}"
    if not runs.same_ranks:
        return _side_by_side(runs, title)
    notes = []
    if "collective" in runs.kinds and runs.by_rank("collective"):
        notes.append("Changes of uniform collectives are left out.")

    def gains(old: Pairs, new: Pairs, _: int) -> Pairs:
        gain = replace(new, bytes=new.bytes - old.bytes, messages=new.messages - old.messages)
        return busiest_in_cells(
            gain.take(new.destination < runs.after.ranks), runs.after.ranks, _SIDE
        )

    changed = {kind: Pairs.join(list(runs.changed_pairs(kind, gains))) for kind in runs.kinds}
    for value in VALUES:
        panels = []
        for kind, pairs in changed.items():
            gain = pairs.values(value)
            if len(change := replace(pairs, bytes=gain, messages=gain).take(gain != 0)):
                binned = to_side(Traffic.of_pairs(runs.after.ranks, change), _SIDE)
                totals = (job.total(kind) for job in (runs.before, runs.after))
                texts = (size(t.bytes) if value == "bytes" else f"{t.messages:,}" for t in totals)
                panels.append(Panel.of(binned, _heading(kind), " → ".join(texts)))
        if panels:
            notes.append(_binning_note(panels[0].width).replace("busiest", "most changed"))
            return HeatMap(panels, value, title, " ".join(notes), blank="no change", scale="signed")
    margin = f" by more than {runs.tolerance:g}%" if runs.tolerance else ""
    return _side_by_side(runs, title, *notes, f"No pair changed{margin}.")


def _side_by_side(runs: Runs, title: str, *notes: str) -> HeatMap:
    """A row for each kind that has traffic."""
    jobs = {"Before": runs.before, "After": runs.after}
    kinds = [kind for kind in runs.kinds if any(job.total(kind) for job in jobs.values())]
    panels = [
        replace(of_job(job, [kind]).panels[0], title=f"{when}: {kind}")
        for kind in kinds or runs.kinds[:1]
        for when, job in jobs.items()
    ]
    binning = _binning_note(max(panel.width for panel in panels))
    return HeatMap(panels, "bytes", title, " ".join([*notes, binning]))


def of_waits(path: CriticalPath, ranks: int, side: int = _SIDE) -> HeatMap:
    """At most side x side cells. The scale is linear, since only the long waits matter."""
    waits = path.waits
    # Binned as if nanoseconds were bytes.
    pairs = Pairs(waits.rank, waits.on, waits.time, waits.time).take(waits.time > 0).merged()
    binned = to_side(Traffic.of_pairs(ranks, pairs), side)
    panel = Panel.of(binned, "Who waits for whom", "Rows wait for columns")
    panel = replace(panel, values={"seconds": binned.pairs.bytes / 1e9})
    cell = f"{panel.width} × {panel.width} ranks"
    note = f"Each cell shows the longest wait among {cell}." if panel.width > 1 else ""
    axes = "waiting rank", "rank waited for"
    return HeatMap([panel], "seconds", "", note, axes, blank="no waiting", scale="linear")


def _heading(kind: Kind) -> str:
    return "RMA" if kind == "rma" else kind.capitalize()
