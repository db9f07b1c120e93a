"""The global definitions of an OTF2 archive. Each is written before the first that refers to it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import _otf2 as otf2
import numpy as np

from peerscope.model.arrays import Ints, distinct
from peerscope.model.trace import Communicator, Region, Track

# By a collective's pattern, or else by the region's kind.
_ROLES = {
    "point-to-point": "POINT2POINT",
    "collective": "COLL_OTHER",
    "one-sided": "RMA",
    "file": "FILE_IO",
    "peerscope": "ARTIFICIAL",
    "phase": "CODE",
    "barrier": "BARRIER",
    "one_to_all": "COLL_ONE2ALL",
    "all_to_one": "COLL_ALL2ONE",
    "all_to_all": "COLL_ALL2ALL",
}
_PARADIGMS = {
    "peerscope": "MEASUREMENT_SYSTEM",
    **dict.fromkeys(("phase", "lifecycle", "comment"), "USER"),
}


def each(function: Callable[..., int], *columns: Ints) -> Ints:
    """The function of each row. It is called once for rows that are alike."""
    rows, which = distinct(*columns)
    return np.array([function(*row) for row in rows], np.int64)[which]


class Definitions:
    """It takes regions and communicators by their positions, and defines those that are used."""

    def __init__(
        self,
        writer: Any,
        nodes: Sequence[str],
        regions: Sequence[Region],
        communicators: Sequence[Communicator],
    ) -> None:
        """`nodes` has each rank's."""
        self.regions = regions
        self.made_windows: dict[int, bool] = {}  # whose making is recorded: did it allocate?
        self._listed = communicators
        self._writer = writer
        self._nodes = nodes
        self._strings = 0
        self._regions: dict[Region, int] = {}
        self._attributes: dict[str, int] = {}
        self._communicators: dict[int, int] = {}
        self._windows: dict[int, int] = {}
        self._groups: dict[int, tuple[int, dict[int, int]]] = {}  # by the id of the members' list
        self._epoch_groups: dict[tuple[int, ...], tuple[int, ...]] = {}
        # These refer to the locations, which can be written only when their events are counted.
        self._later: list[tuple[Any, ...]] = []
        self._empty = self.string("")
        self.text_parameter = 0
        otf2.GlobalDefWriter_WriteParameter(
            writer, self.text_parameter, self.string("text"), otf2.PARAMETER_TYPE_STRING
        )
        otf2.GlobalDefWriter_WriteParadigm(
            writer, otf2.PARADIGM_MPI, self.string("MPI"), otf2.PARADIGM_CLASS_PROCESS
        )

    def string(self, text: str) -> int:
        # The library refuses a record that is longer than a chunk.
        otf2.GlobalDefWriter_WriteString(self._writer, self._strings, text[:60_000])
        self._strings += 1
        return self._strings - 1

    def write_locations(self, events: Mapping[Track, int]) -> None:
        """Takes each location's number of events, starting with thread 0 of every rank."""
        writer, machine = self._writer, 0
        top = self.string("job"), self.string("machine"), otf2.UNDEFINED_SYSTEM_TREE_NODE
        otf2.GlobalDefWriter_WriteSystemTreeNode(writer, machine, *top)
        nodes = {name: number for number, name in enumerate(dict.fromkeys(self._nodes), 1)}
        node_class = self.string("node")
        for name, number in nodes.items():
            otf2.GlobalDefWriter_WriteSystemTreeNode(
                writer, number, self.string(name), node_class, machine
            )
        for rank, node in enumerate(self._nodes):
            otf2.GlobalDefWriter_WriteLocationGroup(
                writer,
                rank,
                self.string(f"MPI Rank {rank}"),
                otf2.LOCATION_GROUP_TYPE_PROCESS,
                nodes[node],
                otf2.UNDEFINED_LOCATION_GROUP,
            )
        for number, track in enumerate(events):
            name_of_track, kind = self.string(track.name), otf2.LOCATION_TYPE_CPU_THREAD
            otf2.GlobalDefWriter_WriteLocation(
                writer, number, name_of_track, kind, events[track], track.rank
            )
        ranks = self._group_record(0, otf2.GROUP_TYPE_COMM_LOCATIONS, range(len(self._nodes)))
        for write, *arguments in (ranks, *self._later):
            write(writer, *arguments)
        for window, number in self._windows.items():
            made = window in self.made_windows
            flags = otf2.RMA_WIN_FLAG_CREATE_DESTROY_EVENTS if made else otf2.RMA_WIN_FLAG_NONE
            name_of_window, comm = self.string(f"window {number}"), self._communicators[window]
            otf2.GlobalDefWriter_WriteRmaWin(writer, number, name_of_window, comm, flags)

    def region(self, position: int) -> int:
        if (region := self.regions[position]) not in self._regions:
            name = self.string(region.name)
            role = _ROLES.get(region.pattern) or _ROLES.get(region.kind, "FUNCTION")
            otf2.GlobalDefWriter_WriteRegion(
                self._writer,
                self._regions.setdefault(region, len(self._regions)),
                name,
                name,
                self._empty,
                getattr(otf2, f"REGION_ROLE_{role}"),
                getattr(otf2, f"PARADIGM_{_PARADIGMS.get(region.kind, 'MPI')}"),
                otf2.REGION_FLAG_PHASE if region.kind == "phase" else otf2.REGION_FLAG_NONE,
                self._empty,
                0,
                0,
            )
        return self._regions[region]

    def attribute(self, name: str) -> int:
        if name not in self._attributes:
            number = self._attributes.setdefault(name, len(self._attributes))
            otf2.GlobalDefWriter_WriteAttribute(
                self._writer, number, self.string(name), self._empty, otf2.TYPE_UINT64
            )
        return self._attributes[name]

    def communicator(self, comm: int) -> int:
        if comm not in self._communicators:
            groups = [self._group(members)[0] for members in self._listed[comm].groups]
            inter = len(groups) == 2
            write = otf2.GlobalDefWriter_WriteInterComm if inter else otf2.GlobalDefWriter_WriteComm
            number = self._communicators.setdefault(comm, len(self._communicators))
            rest = *groups, otf2.UNDEFINED_COMM, otf2.COMM_FLAG_NONE
            self._later.append((write, number, self.string(self._listed[comm].name), *rest))
        return self._communicators[comm]

    def window(self, window: int) -> int:
        self.communicator(window)
        return self._windows.setdefault(window, len(self._windows))

    def group_of(self, members: tuple[int, ...]) -> int:
        return self._group(self._epoch_groups.setdefault(members, members))[0]

    def position(self, comm: int, rank: int) -> int:
        """A member's rank in its group, from which processes of other jobs are left out."""
        groups = self._listed[comm].groups
        first = self._group(groups[0])[1]
        return first[rank] if rank in first else self._group(groups[-1])[1][rank]

    def _group(self, members: Sequence[int]) -> tuple[int, dict[int, int]]:
        if id(members) not in self._groups:
            ours = [rank for rank in members if rank >= 0]
            number = len(self._groups) + 1
            self._later.append(self._group_record(number, otf2.GROUP_TYPE_COMM_GROUP, ours))
            self._groups[id(members)] = number, {rank: at for at, rank in enumerate(ours)}
        return self._groups[id(members)]

    def _group_record(self, number: int, kind: Any, members: Sequence[int]) -> tuple[Any, ...]:
        rest = otf2.PARADIGM_MPI, otf2.GROUP_FLAG_NONE, list(members)
        return otf2.GlobalDefWriter_WriteGroup, number, self._empty, kind, *rest
