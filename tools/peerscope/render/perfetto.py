"""A trace in the JSON Trace Event Format, which ui.perfetto.dev opens."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from peerscope.analyse.replay import Replay
from peerscope.model.trace import (
    Access,
    Collective,
    Enter,
    Envelope,
    Leave,
    Receive,
    Region,
    Remark,
    Send,
    Track,
)

# A call that waits for thousands of messages lists only so many; each still has its arrow.
_LISTED = 32


class _Lane:
    def __init__(self, track: Track, number: int) -> None:
        # Perfetto takes process 0 for the kernel, and a thread's number as unique among all.
        self.where = f'"pid":{track.rank + 1},"tid":{number}'
        self.time = 0
        self.facts: dict[str, object] = {}  # of the open call

    def event(self, time: int, fields: str) -> str:
        self.time = max(self.time, time)
        return f'{{{fields},{self.where},"ts":{self.time // 1000}.{self.time % 1000:03}}},\n'

    def add(self, label: str, facts: Mapping[str, object]) -> None:
        if len(self.facts) < _LISTED:
            self.facts[f"{label} {len(self.facts) + 1}" if self.facts else label] = facts


def lines(replay: Replay, nodes: Sequence[str]) -> Iterator[str]:
    """The file, piece by piece. `nodes` has each rank's."""
    yield '{"displayTimeUnit":"ns","traceEvents":[\n'
    lanes: dict[Track, _Lane] = {}
    for track, time, event in replay:
        if (lane := lanes.get(track)) is None:
            lane = lanes[track] = _Lane(track, len(nodes) + 1 + len(lanes))
            yield from _introduction(lane, track, nodes[track.rank])
        if isinstance(event, Enter):
            yield lane.event(time, f'"ph":"B",{_named(event.region)}')
        elif isinstance(event, Leave):
            facts, lane.facts = {**lane.facts, **(event.figures or {})}, {}
            # Strictly later, so that no order of ties can put an arrow's end outside its call.
            end = max(time, lane.time + 1)
            yield lane.event(end, f'"ph":"E","args":{_json(facts)}' if facts else '"ph":"E"')
        elif isinstance(event, Remark):
            shown = (
                event.region._replace(name=event.text) if event.region.kind == "comment" else None
            )
            fields = f'{_named(shown or event.region)},"args":{_json({"text": event.text})}'
            yield lane.event(time, f'"ph":"i","s":"t",{fields}')
        elif isinstance(event, Send):
            lane.add("sent", _facts("to", event.envelope))
            yield lane.event(time, f'"ph":"s",{_arrow(event.arrow)}')
        elif isinstance(event, Receive):
            lane.add("received", _facts("from", event.envelope))
            if event.arrow is not None:
                yield lane.event(time, f'"ph":"f","bp":"e",{_arrow(event.arrow)}')
        elif isinstance(event, Collective):
            sizes = {"bytes sent": event.sent, "bytes received": event.received}
            if "Neighbor" in event.routine:
                del sizes["bytes received"]  # not recorded
            root = {"root": event.root} if event.root >= 0 else {}
            lane.add("collective", {"communicator": event.comm.name, **root, **sizes})
        elif isinstance(event, Access):
            sizes = {"bytes sent": event.sent, "bytes fetched": event.fetched}
            lane.add("access", {"target": event.target, **sizes})
    # The last element takes no comma.
    yield '{"ph":"M","name":"process_sort_index","pid":1,"args":{"sort_index":0}}\n'
    yield f'],"metadata":{_json({"peerscope": replay.notes()})}}}\n'


def _introduction(lane: _Lane, track: Track, node: str) -> Iterator[str]:
    for name, value in (
        ("process_name", {"name": f"rank {track.rank} on {node}"}),
        ("process_sort_index", {"sort_index": track.rank}),
        ("thread_name", {"name": track.name}),
    ):
        yield f'{{"ph":"M","name":"{name}",{lane.where},"args":{_json(value)}}},\n'


_json = json.JSONEncoder(separators=(",", ":")).encode


@lru_cache(maxsize=1024)
def _named(region: Region) -> str:
    return f'"name":{_json(region.name)},"cat":{_json(region.kind)}'


def _arrow(number: int) -> str:
    return f'"name":"message","cat":"message","id":{number}'


def _facts(direction: str, envelope: Envelope) -> dict[str, object]:
    return {
        direction: envelope.peer if envelope.peer >= 0 else "another job",
        "tag": envelope.tag,
        "bytes": envelope.bytes,
        "communicator": envelope.comm.name,
    }
