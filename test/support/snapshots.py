"""A strict reader of run folders, written from docs/run-folder.md.

It shares no code with peerscope's own reader, so each checks the other.
"""

import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from support.traffic import Traffic

HEADER = struct.Struct("<8sIIIIiiqq")
RUNNING, FINAL, PHASE = range(3)
FACTS, NAMES, GROUPS, COMMUNICATORS, TALLIES, SIZES = range(1, 7)
EVERY_PEER, HIGHER_RANKS, NOBODY, FOREIGN = -1, -2, -3, -16
KINDS = ("user", "internal", "O2A", "A2O", "A2A", "sent", "fetched")
KIND_FAMILIES = {"collective": ("O2A", "A2O", "A2A"), "rma": ("sent", "fetched")}
FROM_THE_PEER = ("A2O", "fetched")


class Communicator(NamedTuple):
    local: int
    remote: int
    name: str
    freed: bool
    private: bool
    merged: int
    position: int


class Tally(NamedTuple):
    messages: int
    bytes: int
    peer: int
    communicator: Communicator
    cause: str
    kind: str


class Size(NamedTuple):
    messages: int
    peer: int
    kind: int
    bucket: int


@dataclass
class Snapshot:
    state: int
    rank: int
    ranks: int
    started: int
    length: int
    facts: dict[str, list[str]]
    groups: dict[int, list[int]]
    communicators: list[Communicator]
    tallies: list[Tally]
    sizes: list[Size]


def _sections(body):
    sections = defaultdict(bytes)
    while body:
        kind, length = struct.unpack_from("<II", body)
        sections[kind] = body[8 : 8 + length]
        body = body[8 + (length + 7) // 8 * 8 :]
    return sections


def _strings(data):
    return [text.decode(errors="surrogateescape") for text in data.split(b"\0")[:-1]]


def _snapshot(data):
    magic, version, length, checksum, state, rank, ranks, started, _ = HEADER.unpack_from(data)
    assert (magic, version, length % 8) == (b"PEERSNAP", 1, 0)
    assert zlib.crc32(data[20:length]) == checksum
    sections = _sections(data[HEADER.size : length])
    names = _strings(sections[NAMES])
    facts = defaultdict(list)
    for fact in _strings(sections[FACTS]):
        key, value = fact.split("=", 1)
        facts[key].append(value)
    groups = defaultdict(list)
    for group, first, count, stride in struct.iter_unpack("<Qiii4x", sections[GROUPS]):
        groups[group] += [first + i * stride for i in range(count)]
    communicators = [
        Communicator(local, remote, names[name], bool(flags & 1), bool(flags & 2), *rest)
        for local, remote, name, flags, *rest in struct.iter_unpack(
            "<QQIIIi", sections[COMMUNICATORS]
        )
    ]
    tallies = [
        Tally(*start, communicators[communicator], names[cause], KINDS[kind])
        for *start, communicator, cause, kind in struct.iter_unpack("<QQiIII", sections[TALLIES])
    ]
    sizes = [Size(*size) for size in struct.iter_unpack("<QiHH", sections[SIZES])]
    return Snapshot(
        state, rank, ranks, started, length, facts, groups, communicators, tallies, sizes
    )


class Launch:
    """One job's folder. A process of another job appears as FOREIGN minus its rank."""

    def __init__(self, folder):
        self.folder = folder
        self.snapshots = []
        for file in sorted(folder.glob("node-*.snap")):
            data = file.read_bytes()
            while data:
                _, _, length, _, state, *_ = HEADER.unpack_from(data)
                if state <= PHASE:  # later types are the profiler's
                    self.snapshots.append(_snapshot(data))
                data = data[length:]
        assert self.snapshots, f"no snapshot in {folder}"
        self.groups = {key: ranks for s in self.snapshots for key, ranks in s.groups.items()}
        self.totals = {s.rank: s for s in self.snapshots if s.state != PHASE}

    def facts(self, key):
        return {value for s in self.snapshots for value in s.facts[key]}

    def tallies(self, kind, comm=None, cause=None, phase=None):
        """Yields (rank, tally). `kind` is in KINDS or KIND_FAMILIES; `comm` is a name."""
        chosen = self.totals.values()
        if phase is not None:
            chosen = [s for s in self.snapshots if s.state == PHASE and s.facts["phase"] == [phase]]
        for snapshot in chosen:
            for tally in snapshot.tallies:
                if (
                    tally.kind in KIND_FAMILIES.get(kind, (kind,))
                    and comm in (None, tally.communicator.name)
                    and cause in (None, tally.cause)
                ):
                    yield snapshot.rank, tally

    def _peers(self, tally):
        if tally.peer >= 0 or tally.peer <= FOREIGN:
            return [tally.peer]
        if tally.peer == NOBODY:
            return []
        comm = tally.communicator
        members = self.groups[comm.remote or comm.local]
        members = [FOREIGN - i if rank < 0 else rank for i, rank in enumerate(members)]
        after = members[comm.position + 1 :]
        if tally.peer == HIGHER_RANKS:
            return after
        assert tally.peer == EVERY_PEER
        return members if comm.remote else members[: comm.position] + after

    def traffic(self, kind, **selection):
        """Traffic in the direction that the data moves."""
        traffic = Traffic()
        for rank, tally in self.tallies(kind, **selection):
            for peer in self._peers(tally):
                pair = (peer, rank) if tally.kind in FROM_THE_PEER else (rank, peer)
                traffic.add(pair, tally.bytes, tally.messages)
        return traffic

    def by_cause(self, **selection):
        """Internal traffic, keyed by its cause."""
        traffic = Traffic()
        for _, tally in self.tallies("internal", **selection):
            traffic.add(tally.cause, tally.bytes, tally.messages)
        return traffic

    def histogram(self, kind):
        """Messages by (source, destination, bucket), for "user" or "internal"."""
        counts = defaultdict(int)
        for rank, snapshot in self.totals.items():
            for size in snapshot.sizes:
                if KINDS[size.kind] == kind:
                    counts[rank, size.peer, size.bucket] += size.messages
        return dict(counts)


def read_launches(folder):
    launches = [Launch(job) for job in folder.glob("job-*")]
    return sorted(launches, key=lambda launch: min(s.started for s in launch.snapshots))
