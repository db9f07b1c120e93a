"""Writes an MPI program call by call, and works out its true traffic from the counting rules.

A Scenario holds the program and its communicators. The calls come from support.sends,
support.collectives and support.windows. All ranks make their calls in the order in which the test
adds them, so a program cannot deadlock. Ranks are world ranks throughout.
"""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from support.snapshots import KIND_FAMILIES
from support.traffic import Traffic


class Datatype(NamedTuple):
    handle: str
    size: int
    extent: int


BYTE = Datatype("MPI_BYTE", 1, 1)
INT = Datatype("MPI_INT", 4, 4)
DOUBLE = Datatype("MPI_DOUBLE", 8, 8)
SHORT_INT = Datatype("MPI_SHORT_INT", 6, 8)
STRIDED = Datatype("strided", 12, 20)
NOTHING = Datatype("nothing", 0, 0)


def array(values, element="int"):
    """A C array. It is never empty, which C forbids."""
    return f"({element}[]){{{', '.join(map(str, values)) or 0}}}"


def data(count, datatype):
    """The three arguments for a new buffer."""
    return f"buffer({count * datatype.extent}), {count}, {datatype.handle}"


@dataclass
class Comm:
    """One group, or the two of an intercommunicator. An edge to None is MPI_PROC_NULL."""

    name: str
    handle: str
    groups: list[list[int]]
    edges_out: dict[int, list] = field(default_factory=dict)
    edges_in: dict[int, list] = field(default_factory=dict)

    @property
    def members(self):
        return [rank for group in self.groups for rank in group]

    @property
    def is_inter(self):
        return len(self.groups) > 1

    def local(self, rank):
        return self.groups[0] if rank in self.groups[0] else self.groups[-1]

    def peers(self, rank):
        return self.groups[-1] if rank in self.groups[0] else self.groups[0]

    def position(self, rank):
        return "MPI_PROC_NULL" if rank is None else self.local(rank).index(rank)


class Scenario:
    def __init__(self, ranks):
        self.ranks = ranks
        self.world = Comm("MPI_COMM_WORLD", "WORLD", [list(range(ranks))])
        self.comms = {self.world.name: self.world}
        # By (communicator name, rank): the O2A, A2O and A2A lines.
        self.operations = defaultdict(Traffic)
        # User messages by (source, destination, bucket).
        self.histogram = Counter()
        self._traffic = defaultdict(Traffic)
        self._declarations = []
        self._statements = {rank: [] for rank in range(ranks)}
        self._outstanding = []

    def expect(self, kind, comm, pair, size):
        """Notes one message; the pair runs in the direction of the data."""
        self._traffic[kind, comm.name].add(pair, size)

    def traffic(self, kind="user", comm=None):
        """The true answer to Job.traffic."""
        kinds = KIND_FAMILIES.get(kind, (kind,))
        chosen = [t for (k, c), t in self._traffic.items() if k in kinds and comm in (None, c)]
        return sum(chosen, Traffic())

    def variable(self, c_type, length=None):
        name = f"v{len(self._declarations)}"
        self._declarations.append(f"static {c_type} {name}{f'[{length}]' if length else ''};")
        return name

    def emit(self, ranks, statement):
        for rank in ranks:
            self._statements[rank].append(f"    {statement};")

    def wait(self, ranks, request, later=False):
        if later:
            self._outstanding.append((ranks, request))
        else:
            self.emit(ranks, f"MPI_Wait(&{request}, MPI_STATUS_IGNORE)")

    def wait_for_all(self):
        """Completes the calls that were left outstanding, the newest first."""
        while self._outstanding:
            self.wait(*self._outstanding.pop())

    def source(self):
        self.wait_for_all()
        lines = ['#include "scenario.h"', *self._declarations]
        for rank, statements in self._statements.items():
            lines += [f"static void rank_{rank}(void) {{", *statements, "}"]
        parts = ", ".join(f"rank_{rank}" for rank in range(self.ranks))
        lines += [
            f"static void (*const parts[])(void) = {{{parts}}};",
            "int main(int argc, char** argv) { return (void)argv, play(argc, parts); }",
        ]
        return "\n".join(lines) + "\n"

    def _split(self, groups):
        handle = self.variable("MPI_Comm")
        places = {r: (g, i) for g, group in enumerate(groups) for i, r in enumerate(group)}
        for rank in range(self.ranks):
            colour, key = places.get(rank, ("MPI_UNDEFINED", 0))
            self.emit([rank], f"MPI_Comm_split(WORLD, {colour}, {key}, &{handle})")
        return handle

    def _named(self, comm):
        assert comm.name not in self.comms
        self.comms[comm.name] = comm
        self.emit(comm.members, f'MPI_Comm_set_name({comm.handle}, "{comm.name}")')
        return comm

    def comm(self, name, members):
        return self._named(Comm(name, self._split([members]), [members]))

    def dup(self, name, of):
        comm = Comm(name, self.variable("MPI_Comm"), of.groups, of.edges_out, of.edges_in)
        self.emit(of.members, f"MPI_Comm_dup({of.handle}, &{comm.handle})")
        return self._named(comm)

    def intercomm(self, name, left, right):
        half, handle = self._split([left, right]), self.variable("MPI_Comm")
        for group, other in ((left, right), (right, left)):
            self.emit(group, f"MPI_Intercomm_create({half}, 0, WORLD, {other[0]}, 7, &{handle})")
        return self._named(Comm(name, handle, [left, right]))

    def cartesian(self, name, members, sizes, periodic):
        assert math.prod(sizes) == len(members)
        at = dict(zip(itertools.product(*map(range, sizes)), members, strict=True))
        edges = {rank: [] for rank in members}
        for place, rank in at.items():
            for axis, step in itertools.product(range(len(sizes)), (-1, 1)):
                moved = (place[axis] + step) % sizes[axis] if periodic[axis] else place[axis] + step
                edges[rank].append(at.get((*place[:axis], moved, *place[axis + 1 :])))
        base, handle = self._split([members]), self.variable("MPI_Comm")
        shape = f"{len(sizes)}, {array(sizes)}, {array(map(int, periodic))}"
        self.emit(members, f"MPI_Cart_create({base}, {shape}, 0, &{handle})")
        return self._named(Comm(name, handle, [members], edges, edges))

    def graph(self, name, members, edges):
        """Each edge (a, b) runs both ways."""
        both = [*edges, *((b, a) for a, b in edges if a != b)]
        near = {rank: [b for a, b in both if a == rank] for rank in members}
        index = array(itertools.accumulate(map(len, near.values())))
        flat = array(members.index(peer) for peers in near.values() for peer in peers)
        base, handle = self._split([members]), self.variable("MPI_Comm")
        self.emit(
            members, f"MPI_Graph_create({base}, {len(members)}, {index}, {flat}, 0, &{handle})"
        )
        return self._named(Comm(name, handle, [members], near, near))

    def distributed_graph(self, name, members, edges):
        """Each edge (a, b) runs from a to b."""
        out = {rank: [b for a, b in edges if a == rank] for rank in members}
        into = {rank: [a for a, b in edges if b == rank] for rank in members}
        base, handle = self._split([members]), self.variable("MPI_Comm")
        for rank in members:
            lists = ", ".join(
                f"{len(peers)}, {array(map(members.index, peers))}, {array([1] * len(peers))}"
                for peers in (into[rank], out[rank])
            )
            self.emit(
                [rank],
                f"MPI_Dist_graph_create_adjacent({base}, {lists}, MPI_INFO_NULL, 0, &{handle})",
            )
        return self._named(Comm(name, handle, [members], out, into))

    def free(self, comm):
        self.wait_for_all()
        self.emit(comm.members, f"MPI_Comm_free(&{comm.handle})")
