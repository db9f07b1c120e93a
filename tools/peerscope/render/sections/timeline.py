"""When each call, phase and comment happened. HTML only, since it reads the whole trace."""

from collections.abc import Iterator, Sequence

from peerscope.analyse.replay import Replay
from peerscope.analyse.timeline import MOST_EVENTS, Timeline, build_timeline
from peerscope.model import Job
from peerscope.model.profile import LifecycleEvent
from peerscope.model.trace import Region, Track
from peerscope.render.blocks import Block, Note, Section, Widget
from peerscope.wording import counted, duration, percent

MOST_RANKS = 64
_INITS = "MPI_Init", "MPI_Init_thread"
_MOST_PATH_PARTS = 20_000


def _blocks(job: Job) -> Iterator[Block]:
    if job.trace is None:
        return
    replay = Replay(job.trace.read_tracks(), job.trace.clocks, MOST_RANKS)
    shares = _shares_of_path(job)
    timeline = build_timeline(replay, with_path=bool(shares) and job.ranks <= MOST_RANKS)
    if not timeline.lanes:
        yield Note("The job was traced, but its trace files are missing or damaged.")
        return
    if not timeline.whole or len(timeline.path) > _MOST_PATH_PARTS:
        timeline.path = []
    _lengthen_inits(timeline, job.lifecycle)
    zeros = _zeros(replay, timeline)
    yield Widget("timeline.html", _data(timeline, shares, zeros))
    omissions = _omissions(timeline, job.ranks, bool(shares))
    yield Widget("hint.html", {"text": " ".join([_about(zeros), *replay.notes(), *omissions])})


def _lengthen_inits(timeline: Timeline, lifecycle: Sequence[LifecycleEvent]) -> None:
    """The trace starts a little after MPI_Init does, and the lifecycle has the whole call."""
    for event in lifecycle:
        lane = timeline.lanes.get(Track(event.rank, 0), []) if event.name == "init" else []
        for at, bar in enumerate(lane):
            if bar.region.name in _INITS and bar.calls == 1 and event.duration:
                # The bars before it are those nested in it.
                own = sum(one.busy for one in lane[:at] if one.region.kind == "peerscope")
                length = event.duration + own
                lane[at] = bar._replace(start=bar.end - length, longest=length, busy=length)
                break


def _zeros(replay: Replay, timeline: Timeline) -> dict[int, int]:
    """When each rank's MPI_Init returned. The lowest rank's is the zero of the axis."""
    found = {rank: replay.zero_of(rank) for rank in sorted({one.rank for one in timeline.lanes})}
    usual = next((time for time in found.values() if time is not None), 0)
    return {rank: usual if time is None else time for rank, time in found.items()}


def _about(zeros: dict[int, int]) -> str:
    if not any(zeros.values()):
        return "Time counts from the first event, since the trace lacks the end of MPI_Init."
    first = min(zeros)
    skew = max(abs(time - zeros[first]) for time in zeros.values())
    if not skew:
        return "Time counts from the end of MPI_Init, as in the tables."
    return (
        f"Time counts from the end of rank {first}'s MPI_Init. The tables count from each rank's "
        f"own, which is within {duration(skew / 1e9)} of that."
    )


def _shares_of_path(job: Job) -> dict[int, float]:
    seconds = job.critical_path.shares if job.critical_path else {}
    total = sum(seconds.values()) or 1
    return {rank: own / total for rank, own in seconds.items()}


def _omissions(timeline: Timeline, ranks: int, has_path: bool) -> Iterator[str]:
    if ranks > MOST_RANKS:
        yield f"This covers only the first {MOST_RANKS} ranks; peerscope export has all."
    if not timeline.whole:
        yield f"This covers only the first {MOST_EVENTS:,} events; peerscope export has all."
    if timeline.resolution:
        yield f"Calls within {duration(timeline.resolution / 1e9)} are drawn as one."
    if timeline.arrow_stride > 1:
        yield f"One message in {timeline.arrow_stride:,} is drawn."
    if timeline.remarks_left_out:
        yield f"Left out: {counted(timeline.remarks_left_out, 'later comment')}."
    if has_path:
        yield "Beside each rank stands its measured share of the critical path's time outside MPI."
    if timeline.path:
        yield (
            "The path's route is worked out from the trace's messages and collectives, without "
            "neighbour, one-sided and OpenMP edges."
        )


def _data(timeline: Timeline, shares: dict[int, float], zeros: dict[int, int]) -> dict[str, object]:
    zero = zeros[min(zeros)]
    tracks = sorted(timeline.lanes, key=lambda track: track.order)
    lane_of = {track: number for number, track in enumerate(tracks)}
    regions: dict[Region, int] = {}
    lanes = []
    for track in tracks:
        label = f"rank {track.rank}" if track.stream == 0 else track.name
        if track.stream == 0 and shares:
            label += f" · {percent(shares.get(track.rank, 0), 1)}"
        # Outer regions first, so that those nested in them are drawn on top.
        bars = [
            [b.start - zero, b.end - b.start, regions.setdefault(b.region, len(regions))]
            + ([b.calls, b.busy, b.longest] if b.calls > 1 else [b.calls, b.busy])
            for b in sorted(timeline.lanes[track], key=lambda bar: (bar.start, -bar.end))
        ]
        lanes.append({"label": label, "rank": track.rank, "thread": track.stream, "bars": bars})
    every = [bar for lane in timeline.lanes.values() for bar in lane]
    end = max((bar.start for bar in every if bar.region.name == "MPI_Finalize"), default=0)
    return {
        "start": min([0, *(bar.start for bar in every)]) - zero,
        "run": max((end if end > zero else timeline.end) - zero, 1),
        "end": max(timeline.end - zero, 1),
        "whole": timeline.whole,
        "zeros": {rank: time - zero for rank, time in zeros.items()},
        "lanes": lanes,
        "regions": [[region.name, region.kind] for region in regions],
        "arrows": [
            [lane_of[one.source], one.sent - zero, lane_of[one.destination], one.received - zero]
            for one in timeline.arrows
            if one.source in lane_of and one.destination in lane_of
        ],
        "remarks": [[lane_of[track], time - zero, text] for track, time, text in timeline.remarks],
        "path": [[lane_of[one.track], one.start - zero, one.end - zero] for one in timeline.path],
    }


SECTION = Section("Timeline", _blocks, in_text=False)
