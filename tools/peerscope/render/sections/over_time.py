"""Traffic over time."""

import math
from collections.abc import Iterator, Sequence

from peerscope.analyse import over_time
from peerscope.model import SENT_KINDS, Job
from peerscope.render.blocks import Block, Note, Section, Sentences, Widget, amounts_json
from peerscope.wording import duration, size

_LEVELS = "_▁▂▃▄▅▆▇█"


def _blocks(job: Job) -> Iterator[Block]:
    intervals = over_time.intervals(job)
    peak = max(intervals, key=lambda one: one.bytes_per_second, default=None)
    if peak is None or not peak.bytes_per_second:
        return
    top = peak.bytes_per_second
    line = "".join(_LEVELS[math.ceil(8 * (one.bytes_per_second / top))] for one in intervals)
    yield Note(
        f"{line} peaks at {size(top)}/s, from {duration(peak.start)} to {duration(peak.stop)}"
    )
    end = intervals[-1].stop
    chart = {"bars": list(_bars(intervals, top)), "top": size(top), "end": duration(end)}
    yield Widget("over_time.html", {**chart, "kinds": SENT_KINDS})
    if caveats := over_time.caveats(job):
        yield Sentences(caveats, "caveat")


def _bars(intervals: Sequence[over_time.Interval], top: float) -> Iterator[dict[str, object]]:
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
    return {"over_time": found} if found else {}


SECTION = Section("Traffic over time", _blocks, _json)
