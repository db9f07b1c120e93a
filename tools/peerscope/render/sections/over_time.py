"""Traffic over time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from peerscope.analyse import over_time
from peerscope.analyse.core_hours import run_seconds
from peerscope.analyse.over_time import Interval
from peerscope.model import SENT_KINDS, Job
from peerscope.render.blocks import Block, Note, Section, Sentences, Widget, amounts_json, known
from peerscope.wording import duration, size

_TEXT_WIDTH, _TEXT_HEIGHT = 64, 4


def _zero(job: Job) -> float | None:
    """The history counts from within MPI_Init, and is that much longer than the run."""
    whole, run = job.launch.seconds, run_seconds(job)
    return max(whole - run, 0.0) if whole and run else None


def _in_run(job: Job) -> Sequence[Interval]:
    """Counted from the end of MPI_Init, if that is known, and ending where the run does."""
    found, zero, end = over_time.intervals(job), _zero(job), run_seconds(job)
    if zero is None or not end or not found:
        return found
    edges = [0.0, *(min(max(one.stop - zero, 0.0), end) for one in found[:-1]), end]
    spans = zip(found, edges, edges[1:], strict=False)
    return [replace(one, start=start, stop=stop) for one, start, stop in spans if start < stop]


def _blocks(job: Job) -> Iterator[Block]:
    intervals = _in_run(job)
    peak = max(intervals, key=lambda one: one.bytes_per_second, default=None)
    if peak is None or not (top := peak.bytes_per_second):
        return
    end = intervals[-1].stop
    chart = {"bars": list(_bars(intervals, top)), "top": size(top), "end": duration(end)}
    yield Widget("over_time.html", {**chart, "kinds": SENT_KINDS}, list(_curve(intervals, top)))
    since = " after MPI_Init began" if _zero(job) is None else ""
    yield Note(
        f"It peaks at {size(top)}/s, from {duration(peak.start)} to {duration(peak.stop)}{since}."
    )
    if caveats := over_time.caveats(job):
        yield Sentences(caveats, "caveat")


def _curve(intervals: Sequence[Interval], top: float) -> Iterator[str]:
    """In text. A column shows the fastest interval that it touches."""
    end, labels = intervals[-1].stop, {_TEXT_HEIGHT: f"{size(top)}/s", 0: "0"}
    levels = np.zeros(_TEXT_WIDTH, np.int64)
    for one in intervals:
        first, stop = (round(_TEXT_WIDTH * time / end) for time in (one.start, one.stop))
        columns = levels[min(first, _TEXT_WIDTH - 1) : max(stop, first + 1)]
        level = max(round(_TEXT_HEIGHT * one.bytes_per_second / top), int(one.bytes_per_second > 0))
        columns[:] = np.maximum(columns, level)
    room = len(labels[_TEXT_HEIGHT])
    for level in range(_TEXT_HEIGHT, -1, -1):
        marks = "".join(np.where(levels == level, "*", " " if level else "-"))
        yield f"{labels.get(level, '').rjust(room)} |{marks}".rstrip()
    yield f"{' ' * room}  0 s{duration(end).rjust(_TEXT_WIDTH - 3)}"


def _bars(intervals: Sequence[Interval], top: float) -> Iterator[dict[str, object]]:
    """Stacked, in percent of the chart."""
    end = intervals[-1].stop
    for one in intervals:
        floor = 100.0
        for kind, amount in one.sent.items():
            if not amount.bytes:
                continue
            rate = amount.bytes / (one.stop - one.start)
            floor -= 100 * rate / top
            yield {
                "kind": kind,
                "x": round(100 * one.start / end, 3),
                "y": round(floor, 3),
                "width": round(100 * (one.stop - one.start) / end, 3),
                "height": round(100 * rate / top, 3),
                "tip": f"{duration(one.start)} to {duration(one.stop)}: {kind}, {size(rate)}/s",
            }


def _json(job: Job) -> dict[str, object]:
    found = [
        {"from_seconds": one.start, "to_seconds": one.stop, "traffic": amounts_json(one.sent)}
        for one in over_time.intervals(job)
    ]
    return known(over_time=found, over_time_zero_seconds=_zero(job)) if found else {}


SECTION = Section("Traffic over time", _blocks, _json)
