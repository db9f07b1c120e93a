"""A trace, thinned out to what a page can hold."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from peerscope.analyse.replay import Replay
from peerscope.analyse.trace_path import PathFinder, PathPart
from peerscope.model.arrays import MAX_COUNT
from peerscope.model.trace import COMMENT, Event, Events, Region, Track

MOST_EVENTS = 1_000_000
MOST_BARS = 40_000
MOST_ARROWS = 8_000
MOST_REMARKS = 2_000
_ROWS_AT_ONCE = 5_000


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
    remarks: list[tuple[Track, int, str]] = field(default_factory=list)
    path: list[PathPart] = field(default_factory=list)
    end: int = 0
    resolution: int = 0  # regions within this span may have been merged
    arrow_stride: int = 1  # one message in so many has its arrow
    remarks_left_out: int = 0
    whole: bool = True  # False if the trace goes on after `end`


def build_timeline(replay: Replay, with_path: bool) -> Timeline:
    timeline, finder = Timeline(), PathFinder(replay.regions, replay.communicators)
    entered: dict[Track, list[int]] = {}
    sends: dict[int, tuple[Track, int]] = {}
    texts: dict[Track, deque[str]] = {track: deque() for track in replay.tracks}
    bars = messages = 0
    for track, row in islice(_in_order(replay, timeline, texts), MOST_EVENTS):
        what, time, region, *_, message = row
        timeline.end = time
        if with_path and track.stream >= 0:
            finder.add(track, row)
        if what == Event.ENTER:
            entered.setdefault(track, []).append(time)
        elif what == Event.LEAVE:
            start = entered[track].pop()
            bar = Bar(start, time, replay.regions[region], time - start, time - start, 1)
            bars += _append(timeline.lanes.setdefault(track, []), bar, timeline.resolution)
            if bars > MOST_BARS:
                bars = _coarsen(timeline)
        elif what == Event.SEND:
            sends[message] = track, time
        elif what == Event.RECEIVE and message:
            source, sent = sends.pop(message)
            if messages % timeline.arrow_stride == 0:
                timeline.arrows.append(Arrow(source, sent, track, time))
            messages += 1
            if len(timeline.arrows) > MOST_ARROWS:
                del timeline.arrows[1::2]
                timeline.arrow_stride *= 2
        elif what == Event.REMARK:
            timeline.lanes.setdefault(track, [])
            text, one = texts[track].popleft(), replay.regions[region]
            if len(timeline.remarks) == MOST_REMARKS:
                timeline.remarks_left_out += 1
            elif one.name != "exit":
                timeline.remarks.append((track, time, text if one == COMMENT else one.name))
    timeline.path = finder.route()
    return timeline


def _in_order(
    replay: Replay, timeline: Timeline, texts: dict[Track, deque[str]]
) -> Iterator[tuple[Track, tuple[int, ...]]]:
    """At least the first MOST_EVENTS rows of all tracks. Fills in `texts` and `whole` meanwhile."""
    held: list[tuple[Track, Events]] = []
    count = 0
    for track, batch in replay:
        held.append((track, batch.events))
        texts[track] += batch.texts
        count += len(batch.events)
        if count <= MOST_EVENTS:
            yield from _released(held, replay.complete_before)
        else:
            timeline.whole = False
            times = np.concatenate([part.time for _, part in held])
            replay.until = int(np.sort(times)[MOST_EVENTS - count])
    yield from _released(held, MAX_COUNT)


def _released(
    held: list[tuple[Track, Events]], before: int
) -> Iterator[tuple[Track, tuple[int, ...]]]:
    """Takes the rows before a time out of `held`, in order."""
    # A span of time at once, since rows take far more memory as tuples.
    times = np.sort(np.concatenate([[0], *(part.time[part.time < before] for _, part in held)]))
    for stop in [*times[_ROWS_AT_ONCE::_ROWS_AT_ONCE], before]:
        cuts = [(track, part, np.searchsorted(part.time, stop)) for track, part in held]
        held[:] = [
            (track, part.take(slice(at, None))) for track, part, at in cuts if at < len(part)
        ]
        owners = [track for track, _, at in cuts for _ in range(at)]
        events = Events.join([part.take(slice(at)) for _, part, at in cuts])
        order = np.argsort(events.time, kind="stable")
        tracks = [owners[row] for row in order.tolist()]
        yield from zip(tracks, events.take(order).rows(), strict=True)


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
