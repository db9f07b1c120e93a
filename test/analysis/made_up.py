"""Small jobs, described call by call and written as run folders."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import synthetic
import synthetic_stacks
from synthetic import (
    EVERY_PEER,
    FINAL,
    HAS_COMMUNICATOR,
    HAS_PEER,
    HAS_TAG,
    PHASE,
    RECEIVES,
    SENDS,
    USER,
)

_MESSAGE = HAS_PEER | HAS_TAG | HAS_COMMUNICATOR
SEND, RECEIVE = _MESSAGE | SENDS, _MESSAGE | RECEIVES


class Comm(NamedTuple):
    name: str
    members: tuple
    remote: tuple = ()
    flags: int = 0


class MadeUp:
    def __init__(self, ranks, nodes=None):
        self.ranks = ranks
        self.nodes = nodes or ["alpha"] * ranks
        self.world = Comm("MPI_COMM_WORLD", tuple(range(ranks)))
        self.facts = defaultdict(list)
        self.sections = defaultdict(list)
        self._tallies = defaultdict(list)
        self._samples = defaultdict(list)

    def add(self, rank, peer, size, messages=1, kind=USER, comm=None, cause="", phase=None):
        """One tally; `size` is the bytes of all its messages."""
        for stretch in {None, phase}:
            tally = (messages, size, peer, comm or self.world, cause, kind)
            self._tallies[rank, stretch].append(tally)
        return self

    def collective(self, cause, kind, size, calls=1, peer=EVERY_PEER, comm=None):
        """The same tally at every member."""
        for rank in (comm or self.world).members:
            self.add(rank, peer, size, calls, kind, comm, cause)
        return self

    def ring(self, size, messages=1, **details):
        for rank in range(self.ranks):
            self.add(rank, (rank + 1) % self.ranks, size, messages, **details)
        return self

    def timed(self, seconds, useful, queued=0):
        """Each rank is in MPI for all but its `useful` seconds."""
        for rank, own in enumerate(useful):
            self.sections[rank, None] += synthetic.times(seconds, seconds - own, queued).items()
        return self

    def calling(self, rank, routine, flags, peer=-1, tag=0, seconds=30, requests=()):
        """Its only thread is inside that call. A request is flags, a peer and a tag."""
        call = synthetic.open_call(routine, int(seconds * 1e9), flags, peer, tag)
        rows = (struct.pack("<IIiiiI", 0, one[0], 0, *one[1:], len(requests)) for one in requests)
        self.sections[rank, None] += [
            (synthetic.LAST_CALLS, call),
            (synthetic.PENDING, b"".join(rows)),
        ]
        self.facts[rank].append("ended=1")
        return self

    def sampled(self, rank, frames, seconds, state=0, parts=(0,)):
        """The outermost frame comes first. `parts` are the twentieths of the run that it is in."""
        self._samples[rank].append((list(frames), seconds, state, list(parts)))
        return self

    def stack_snapshots(self, seconds=2, **_):
        for node in dict.fromkeys(self.nodes) if self._samples else ():
            tables = synthetic_stacks.Tables()
            rows = {
                rank: b"".join(
                    synthetic_stacks.time_rows(
                        time / len(parts), [tables.stack(frames)] * len(parts), parts, state
                    )
                    for frames, time, state, parts in self._samples[rank]
                )
                for rank in range(self.ranks)
                if self.nodes[rank] == node
            }
            yield synthetic_stacks.times_snapshot(tables.sections(), rows, self.ranks, seconds)

    @property
    def senders(self):
        return {rank for rank, _ in self._tallies}

    def snapshot(self, rank, phase=None, state=FINAL, **header):
        tallies = self._tallies.get((rank, phase), [])
        comms = list(dict.fromkeys([self.world, *(tally[3] for tally in tallies)]))
        names = list(dict.fromkeys(["", *(c.name for c in comms), *(t[4] for t in tallies)]))
        facts = [f"node={self.nodes[rank]}", *self.facts[rank]]
        groups = {group for comm in comms for group in (comm.members, comm.remote) if group}
        sections = {
            synthetic.FACTS: synthetic.strings(facts + ([f"phase={phase}"] if phase else [])),
            synthetic.NAMES: synthetic.strings(names),
            synthetic.GROUPS: b"".join(map(_group, groups)),
            synthetic.COMMUNICATORS: b"".join(
                synthetic.communicator(
                    _id(c.members),
                    _id(c.remote),
                    names.index(c.name),
                    c.flags,
                    c.members.index(rank),
                )
                for c in comms
            ),
            synthetic.TALLIES: b"".join(
                synthetic.tallies(count, size, peer, comms.index(comm), names.index(cause), kind)
                for count, size, peer, comm, cause, kind in tallies
            ),
            synthetic.SIZES: b"".join(
                synthetic.sizes(count, size // count, max(peer, -16), kind)
                for count, size, peer, _, _, kind in tallies
                if kind <= synthetic.INTERNAL and count
            ),
        }
        sections = [*sections.items(), *self.sections[rank, phase]]
        return synthetic.snapshot(rank, self.ranks, sections, PHASE if phase else state, **header)

    def write(self, run="run", job="job-1", without=(), **header):
        phases = [self.snapshot(*key, **header) for key in self._tallies if key[1]]
        finals = [self.snapshot(r, **header) for r in range(self.ranks) if r not in without]
        return write_snapshots([*phases, *finals, *self.stack_snapshots(**header)], run, job)


def write_snapshots(snapshots, run="run", job="job-1"):
    (Path(run) / job).mkdir(parents=True, exist_ok=True)
    (Path(run) / job / "node-alpha.snap").write_bytes(b"".join(snapshots))
    return Path(run)


def _id(group):
    return hash(group) % 2**64 if group else 0


def _group(members):
    if members == tuple(range(len(members))):
        return synthetic.group_run(_id(members), 0, len(members), 1)
    return b"".join(synthetic.group_run(_id(members), member) for member in members)


def prof(rank, ranks=2, size=100, name="MPI_COMM_WORLD"):
    """A rank's .prof file: 2 user messages and 3 internal ones to the next rank, and so on."""
    peer = (rank + 1) % ranks
    histogram = ",".join(map(str, [0, 0, 0, 0, 3, 0, 2] + [0] * 59))
    return (
        "# POINT TO POINT\n"
        f"E\t{rank}\t{peer}\t{size} bytes\t2 msgs sent\t{histogram}\n"
        f"I\t{rank}\t{peer}\t24 bytes\t3 msgs sent\n"
        "# OSC\n"
        f"S\t{rank}\t{peer}\t0 bytes\t1 msgs sent\n"
        f"R\t{rank}\t{peer}\t7 bytes\t1 msgs sent\n"
        "# COLLECTIVES\n"
        f"C\t{rank}\t{peer}\t16 bytes\t2 msgs sent\n"
        f"D\t{name}\tprocs: {','.join(map(str, range(ranks)))}\n"
        f"O2A\t{rank}\t0 bytes\t0 msgs sent\n"
        f"A2O\t{rank}\t0 bytes\t0 msgs sent\n"
        f"A2A\t{rank}\t16 bytes\t2 msgs sent\n"
    )


def write_prof(prefix, ranks=2, **details):
    for rank in range(ranks):
        Path(f"{prefix}.{rank}.prof").write_text(prof(rank, ranks, **details))
    return prefix
