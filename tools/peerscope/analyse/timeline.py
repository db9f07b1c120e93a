"""A trace, thinned out to what a page can hold."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from peerscope.analyse.replay import Replay
from peerscope.analyse.trace_path import PathFinder, PathPart
from peerscope.model.trace import COMMENT, Event, Events, Region, Track

MOST_EVENTS = 1_000_000
MOST_BARS = 40_000
MOST_ARROWS = 8_000
MOST_REMARKS = 2_000
_ROWS_AT_ONCE = 20_000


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
    """At least the first MOST_EVENTS rows of all tracks. Fills in `texts` and `whole` first."""
    tracks, parts = [], []
    for track, batch in replay:
        tracks.append(track)
        parts.append(batch.events)
        texts[track] += batch.texts
        if sum(map(len, parts)) > MOST_EVENTS:
            timeline.whole = False
            times = np.concatenate([part.time for part in parts])
            replay.until = int(np.partition(times, MOST_EVENTS)[MOST_EVENTS])
    # A span of time at once, since joining all would double the memory.
    times = np.sort(np.concatenate([[0], *(part.time for part in parts)]))
    for span in pairwise([*times[::_ROWS_AT_ONCE], times[-1] + 1]):
        inside = [part.take(slice(*np.searchsorted(part.time, span))) for part in parts]
        owners = np.repeat(np.arange(len(parts)), list(map(len, inside)))
        events = Events.join(inside)
        order = np.argsort(events.time, kind="stable")
        rows = zip(*(column[order].tolist() for column in events.columns()), strict=True)
        yield from zip((tracks[owner] for owner in owners[order].tolist()), rows, strict=True)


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
