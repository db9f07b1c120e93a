"""A trace, thinned out to what a page can hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from peerscope.analyse.trace_path import PathFinder, Stretch
from peerscope.model.trace import Enter, Event, Leave, Receive, Region, Remark, Send, Track

MOST_EVENTS = 1_000_000
MOST_BARS = 40_000
MOST_ARROWS = 8_000
MOST_REMARKS = 2_000


class Bar(NamedTuple):
    """One region, or several short ones that lie close together."""

    start: int
    end: int
    region: Region  # the longest
    longest: int
    busy: int  # the sum of their lengths
    calls: int


class Arrow(NamedTuple):
    source: Track
    sent: int
    destination: Track
    received: int


@dataclass
class Timeline:
    lanes: dict[Track, list[Bar]] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)
    remarks: list[tuple[Track, int, Remark]] = field(default_factory=list)
    path: list[Stretch] = field(default_factory=list)
    end: int = 0
    resolution: int = 0  # regions within this span may have been merged
    arrow_stride: int = 1  # one message in so many has its arrow
    remarks_left_out: int = 0
    whole: bool = True  # False if the trace goes on after `end`


def build_timeline(events: Iterable[tuple[Track, int, Event]], with_path: bool) -> Timeline:
    timeline, finder = Timeline(), PathFinder()
    entered: dict[Track, list[int]] = {}
    sends: dict[int, tuple[Track, int]] = {}
    bars = messages = 0
    for number, (track, time, event) in enumerate(events):
        if number == MOST_EVENTS:
            timeline.whole = False
            break
        timeline.end = max(timeline.end, time)
        if with_path:
            finder.add(track, time, event)
        if isinstance(event, Enter):
            entered.setdefault(track, []).append(time)
        elif isinstance(event, Leave):
            start = entered[track].pop()
            bar = Bar(start, time, event.region, time - start, time - start, 1)
            bars += _append(timeline.lanes.setdefault(track, []), bar, timeline.resolution)
            if bars > MOST_BARS:
                bars = _coarsen(timeline)
        elif isinstance(event, Send):
            sends[event.arrow] = track, time
        elif isinstance(event, Receive) and event.arrow is not None:
            source, sent = sends.pop(event.arrow)
            if messages % timeline.arrow_stride == 0:
                timeline.arrows.append(Arrow(source, sent, track, time))
            messages += 1
            if len(timeline.arrows) > MOST_ARROWS:
                del timeline.arrows[1::2]
                timeline.arrow_stride *= 2
        elif isinstance(event, Remark):
            timeline.lanes.setdefault(track, [])
            if len(timeline.remarks) < MOST_REMARKS:
                timeline.remarks.append((track, time, event))
            else:
                timeline.remarks_left_out += 1
    timeline.path = finder.route()
    return timeline


def _append(lane: list[Bar], bar: Bar, resolution: int) -> int:
    """Returns the growth. A region comes after those nested in it, and if short, hides them."""
    size = len(lane)
    if bar.end - bar.start <= resolution:
        while lane and lane[-1].start >= bar.start and lane[-1].end > bar.start:
            lane.pop()
    if not lane or bar.start < (last := lane[-1]).end or bar.end - last.start > resolution:
        lane.append(bar)
        return len(lane) - size
    main = max(last, bar, key=lambda one: one.longest)
    totals = last.busy + bar.busy, last.calls + bar.calls
    lane[-1] = Bar(last.start, bar.end, main.region, main.longest, *totals)
    return len(lane) - size


def _coarsen(timeline: Timeline) -> int:
    """Returns how many bars are left: few enough that this is seldom needed again."""
    while (bars := sum(map(len, timeline.lanes.values()))) > MOST_BARS * 3 // 4:
        if timeline.resolution > timeline.end:
            return 0
        timeline.resolution = max(2 * timeline.resolution, 1000)
        for lane in timeline.lanes.values():
            finer, lane[:] = lane[:], []
            for bar in finer:
                _append(lane, bar, timeline.resolution)
    return bars
