"""Reads exported traces back, without any of peerscope's code."""

import json
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

import otf2

from support.traffic import Traffic


@dataclass
class Slice:
    rank: int
    lane: str
    name: str
    start: int
    end: int = 0
    args: dict = field(default_factory=dict)


class Perfetto:
    """Binds each end of an arrow to the slice that is open there, as the viewer does."""

    def __init__(self, path):
        document = json.loads(path.read_text())
        self.notes, self.slices, self.instants, self.arrows = [], [], [], []
        lanes, stacks, latest, ends = {}, defaultdict(list), {}, {"s": {}, "f": {}}
        for event in document["traceEvents"]:
            if event["ph"] == "M":
                if event["name"] == "thread_name":
                    lanes[event["tid"]] = event["args"]["name"]
                continue
            lane, time = event["tid"], round(1000 * event["ts"])
            assert time >= latest.get(lane, 0)
            latest[lane] = time
            here = Slice(event["pid"] - 1, lanes[lane], event.get("name"), time)
            if event["ph"] == "B":
                self.slices.append(here)
                stacks[lane].append(here)
            elif event["ph"] == "E":
                closed = stacks[lane].pop()
                closed.end, closed.args = time, event.get("args", {})
            elif here.lane == "peerscope: notes":
                self.notes.append(here.name)
            elif event["ph"] == "i":
                self.instants.append(here)
            else:
                assert event["id"] not in ends[event["ph"]]
                ends[event["ph"]][event["id"]] = stacks[lane][-1], time
        assert not any(stacks.values())
        assert self.notes == document["metadata"]["peerscope"]
        # The file is in order only within each lane.
        for found in (self.slices, self.instants):
            found.sort(key=lambda one: one.start)
        for number, (receiver, received) in sorted(ends["f"].items(), key=lambda end: end[1][1]):
            sender, sent = ends["s"][number]
            assert sent <= received
            self.arrows.append((sender, receiver))

    def named(self, name, rank=None):
        return [one for one in self.slices if one.name == name and rank in (None, one.rank)]


class Otf2:
    """What otf2-print shows. It fails on any warning."""

    def __init__(self, anchor):
        command = ["otf2-print", "-Werror", "--show-all", anchor]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        assert "INVALID" not in done.stdout
        self.text = done.stdout
        locations = re.findall(r'(?m)^LOCATION +(\d+) .*Group: "MPI Rank (\d+)"', self.text)
        self._rank_of = {location: int(rank) for location, rank in locations}

    def events(self, pattern):
        """(rank, time, the rest of the line) of each event whose name matches."""
        found = re.findall(rf"(?m)^(?:{pattern}) +(\d+) +(\d+) *(.*)$", self.text)
        return [(self._rank_of[location], int(time), rest) for location, time, rest in found]

    def traffic(self, pattern, size="Length"):
        """By the event's rank and the location that otf2-print finds for its peer."""
        traffic = Traffic()
        for rank, _, rest in self.events(pattern):
            peer = re.search(r'(?:Receiver|Sender|Remote): \d+ \("thread 0" <(\d+)>\)', rest)[1]
            traffic.add((rank, self._rank_of[peer]), int(re.search(rf"{size}: (\d+)", rest)[1]))
        return traffic

    @property
    def sent(self):
        return self.traffic("MPI_I?SEND")

    @property
    def received(self):
        return self.traffic("MPI_I?RECV").reversed()


def calls_in(anchor):
    """By rank, each region's path and the records right in it, in the order of their ends."""
    found, stacks = defaultdict(list), defaultdict(list)
    with otf2.reader.open(str(anchor)) as trace:
        for location, event in trace.events:
            stack = stacks[location]
            if isinstance(event, otf2.events.Enter):
                stack.append((event.region.name, []))
            elif isinstance(event, otf2.events.Leave):
                assert stack[-1][0] == event.region.name
                path = " > ".join(name for name, _ in stack)
                found[int(location.group.name.split()[-1])].append((path, stack.pop()[1]))
            else:
                stack[-1][1].append(event)
    assert not any(stacks.values())
    return found


def perfetto_of(job):
    job.cli("export", "--format", "perfetto", "-o", "trace.json")
    return Perfetto(job.folder / "trace.json")


def otf2_of(job):
    job.cli("export", "--format", "otf2", "-o", "archive")
    return Otf2(job.folder / "archive" / "traces.otf2")
