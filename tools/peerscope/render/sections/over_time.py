"""Traffic over time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from peerscope.analyse import over_time
from peerscope.analyse.over_time import Interval
from peerscope.model import SENT_KINDS, Job
from peerscope.model.accounting import run_seconds
from peerscope.render.blocks import Block, Note, Section, Sentences, amounts_json, known
from peerscope.render.charts import Series, chart
from peerscope.wording import duration, size

_COLOURS = "#3b75af", "#ef8636", "#519e3e"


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
    series = [
        Series(kind, colour, [one.sent[kind].bytes / (one.stop - one.start) for one in intervals])
        for kind, colour in zip(SENT_KINDS, _COLOURS, strict=True)
    ]
    yield chart([0, *(one.stop for one in intervals)], series, top, lambda rate: f"{size(rate)}/s")
    since = " after MPI_Init began" if _zero(job) is None else ""
    yield Note(
        f"It peaks at {size(top)}/s, from {duration(peak.start)} to {duration(peak.stop)}{since}."
    )
    if caveats := over_time.caveats(job):
        yield Sentences(caveats, "caveat")


def _json(job: Job) -> dict[str, object]:
    found = [
        {"from_seconds": one.start, "to_seconds": one.stop, "traffic": amounts_json(one.sent)}
        for one in over_time.intervals(job)
    ]
    return known(over_time=found, over_time_zero_seconds=_zero(job)) if found else {}


SECTION = Section("Traffic over time", _blocks, _json)
