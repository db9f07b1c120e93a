"""Init, checkpoints, restarts and the end, and the segments of a resumed run."""

from collections.abc import Iterator

from peerscope.analyse.lifecycle import Step, steps
from peerscope.model import Job
from peerscope.render.blocks import (
    Block,
    Cell,
    Number,
    OnTimeline,
    Section,
    Table,
    count_cell,
    known,
)
from peerscope.render.time_cells import time_cell

_SEGMENT_COLUMNS = {
    "seconds": "lasted",
    "down_seconds": "down before",
    "to_restart_seconds": "launch to restart",
    "after_checkpoint_seconds": "ran after last checkpoint",
}


def _maybe(seconds: float | None) -> Cell:
    return Number("-") if seconds is None else time_cell(seconds)


def _segments(job: Job) -> Iterator[dict[str, float]]:
    for before, one in zip([None, *job.segments], job.segments, strict=False):
        ends = {
            "seconds": (one.began, one.ended),
            "down_seconds": (before.ended if before else None, one.began),
            "to_restart_seconds": (one.began, one.restarted),
            "after_checkpoint_seconds": (one.last_checkpoint, one.ended),
        }
        spans = {key: (b - a) / 1e9 for key, (a, b) in ends.items() if a and b}
        yield {"job": one.job, **spans}


def _row(step: Step, has_restart: bool) -> list[Cell]:
    first = step.first
    since_restart = first.elapsed / 1e9 if first.origin == "restart" else None
    call = OnTimeline(first.rank, step.name, step.began, first.duration or 0)
    return [
        step.name + (f" {step.number}" if step.number > 1 else ""),
        time_cell(step.began / 1e9, call),
        *[_maybe(since_restart)] * has_restart,
        count_cell(step.ranks),
        _maybe(step.mean_seconds),
        _maybe(step.seconds),
        Number(str(step.slowest_rank)),
        first.file or "",
    ]


def _blocks(job: Job) -> Iterator[Block]:
    if found := steps(job.lifecycle):
        has_restart = any(step.first.origin == "restart" for step in found)
        times = ["began at", *["since restart"] * has_restart]
        yield Table(
            ["event", *times, "ranks", "mean", "longest", "slowest rank", "file"],
            [_row(step, has_restart) for step in found],
            text_rows=12,
        )


def _segment_blocks(job: Job) -> Iterator[Block]:
    if job.segments:
        rows = [
            [Number(str(one["job"])), *(_maybe(one.get(key)) for key in _SEGMENT_COLUMNS)]
            for one in _segments(job)
        ]
        yield Table(["job", *_SEGMENT_COLUMNS.values()], rows, text_rows=12)


def _json(job: Job) -> dict[str, object]:
    if not job.lifecycle:
        return {}
    events = [
        known(
            rank=one.rank,
            event=one.name,
            elapsed_seconds=one.elapsed / 1e9,
            seconds=None if one.duration is None else one.duration / 1e9,
            since=one.origin,
            time=one.time / 1e9,
            file=one.file,
        )
        for one in job.lifecycle
    ]
    whole_job = [
        known(
            event=one.name,
            number=one.number,
            ranks=one.ranks,
            elapsed_seconds=one.first.elapsed / 1e9,
            began_seconds=one.began / 1e9,
            seconds=one.seconds,
            mean_seconds=one.mean_seconds,
            slowest_rank=one.slowest_rank,
        )
        for one in steps(job.lifecycle)
    ]
    return {"lifecycle": events, "lifecycle_steps": whole_job}


SECTION = Section("Lifecycle", _blocks, _json)
SEGMENTS = Section(
    "Segments",
    _segment_blocks,
    lambda job: {"segments": list(_segments(job))} if job.segments else {},
)
