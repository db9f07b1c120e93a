"""Collective calls for a Scenario, and what the counting rules say of each.

Data is sent as a strided type and received as three ints, so a monitor that pairs a count with the
wrong type, or takes an extent for a size, gets a wrong answer. Every argument that the standard
ignores is null.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from support.scenario import INT, SHORT_INT, STRIDED, Comm, array, data

FORMS = ("blocking", "nonblocking", "persistent")


class Rule(NamedTuple):
    kind: str
    # The send and receive arguments: "1" a count, "v" counts and displacements, "w" also types.
    # Other routines have "reduce", "bcast" or "barrier".
    shape: str
    # How the size of a block depends on its (source, destination).
    varies: tuple[int, int] = (0, 0)


BY_SOURCE, BY_DESTINATION, BY_BOTH, SYMMETRIC = (1, 0), (0, 1), (1, 2), (1, 1)
RULES = {
    "Bcast": Rule("O2A", "bcast"),
    "Scatter": Rule("O2A", "11"),
    "Scatterv": Rule("O2A", "v1", BY_DESTINATION),
    "Gather": Rule("A2O", "11"),
    "Gatherv": Rule("A2O", "1v", BY_SOURCE),
    "Reduce": Rule("A2O", "reduce"),
    "Allreduce": Rule("A2A", "reduce"),
    "Allgather": Rule("A2A", "11"),
    "Allgatherv": Rule("A2A", "1v", BY_SOURCE),
    "Alltoall": Rule("A2A", "11"),
    "Alltoallv": Rule("A2A", "vv", BY_BOTH),
    "Alltoallw": Rule("A2A", "ww", BY_BOTH),
    "Reduce_scatter": Rule("A2A", "reduce", BY_DESTINATION),
    "Reduce_scatter_block": Rule("A2A", "reduce"),
    "Scan": Rule("A2A", "reduce"),
    "Exscan": Rule("A2A", "reduce"),
    "Barrier": Rule("A2A", "barrier"),
    "Neighbor_allgather": Rule("A2A", "11"),
    "Neighbor_allgatherv": Rule("A2A", "1v", BY_SOURCE),
    "Neighbor_alltoall": Rule("A2A", "11"),
    "Neighbor_alltoallv": Rule("A2A", "vv", BY_BOTH),
    "Neighbor_alltoallw": Rule("A2A", "ww", BY_BOTH),
}
SCANS = ["Scan", "Exscan"]
NEIGHBOUR = [routine for routine in RULES if routine.startswith("Neighbor")]
INTRA = [routine for routine in RULES if routine not in NEIGHBOUR]
INTER = [routine for routine in INTRA if routine not in SCANS]
IN_PLACE = [routine for routine in INTRA if routine not in ("Bcast", "Barrier")]

# Open MPI's bindings return from these before they reach any component, so no monitor sees them.
UNSEEN_ON_ONE_RANK = {"MPI_Bcast", "MPI_Ibcast", "MPI_Barrier"}
UNSEEN_WITHOUT_DATA = {
    f"MPI_{routine}"
    for routines in (
        "Bcast Ibcast Scatter Gather Allgather Allgatherv Alltoall Scan Exscan",
        "Reduce Ireduce Reduce_init Allreduce Iallreduce Allreduce_init",
        "Reduce_scatter Ireduce_scatter Reduce_scatter_init",
        "Reduce_scatter_block Ireduce_scatter_block Neighbor_allgather Neighbor_alltoall",
    )
    for routine in routines.split()
}


def routine_name(routine, form):
    names = (routine, f"I{routine.lower()}", f"{routine}_init")
    return f"MPI_{names[FORMS.index(form)]}"


@dataclass
class Call:
    comm: Comm
    routine: str
    count: int
    root: int
    in_place: bool
    # One type on both sides, and no null argument.
    plain: bool = False

    @cached_property
    def rule(self):
        return RULES[self.routine]

    @property
    def scatters_between_groups(self):
        return self.comm.is_inter and self.routine.startswith("Reduce_scatter")

    def block(self, source, destination):
        """How many elements go from one rank to another. Some blocks are empty."""
        if source is None or destination is None or self.routine == "Barrier":
            return 0
        if self.scatters_between_groups:
            # Both groups reduce vectors of one length, which each group's size divides.
            return self.count * len(self.comm.peers(destination))
        varies = SYMMETRIC if self.in_place and self.rule.varies == BY_BOTH else self.rule.varies
        return self.count * ((1 + varies[0] * source + varies[1] * destination) % 5)

    def destinations(self, rank):
        if self.routine in NEIGHBOUR:
            return self.comm.edges_out[rank]
        peers = self.comm.peers(rank)
        if self.rule.kind == "O2A":
            return peers if rank == self.root else []
        if self.rule.kind == "A2O":
            return [self.root] if self.root in peers else []
        return peers[peers.index(rank) :] if self.routine in SCANS else peers

    def sources(self, rank):
        if self.routine in NEIGHBOUR:
            return self.comm.edges_in[rank]
        return [peer for peer in self.comm.peers(rank) if rank in self.destinations(peer)]

    def recorded_pairs(self, rank):
        """The (source, destination) of each message that `rank` records."""
        if self.rule.kind == "A2O":
            return [(peer, rank) for peer in self.sources(rank) if peer != rank]
        return [(rank, peer) for peer in self.destinations(rank) if peer not in (rank, None)]

    def is_unseen(self, name):
        members = self.comm.members
        has_data = any(self.block(rank, to) for rank in members for to in self.destinations(rank))
        if self.routine in NEIGHBOUR:
            has_data = self.count > 0
        return (name in UNSEEN_WITHOUT_DATA and not has_data) or (
            name in UNSEEN_ON_ONE_RANK and len(members) == 1
        )

    def _side(self, shape, blocks, sending):
        """One side's arguments. `blocks` is None if this rank's side is ignored."""
        if blocks is None and self.plain and shape == "1":
            return f"NULL, {self.count}, {STRIDED.handle}"
        if blocks is None:
            # Open MPI's own Ialltoall reads the ignored type.
            no_type = "MPI_DATATYPE_NULL" if self.routine == "Alltoall" else "NULL"
            return f"NULL, 0, {no_type}" if shape == "1" else "NULL, NULL, NULL, NULL"
        # Between groups, Open MPI's own routines with varying counts need one type on both sides.
        one_type = self.plain or (self.comm.is_inter and self.rule.shape in ("v1", "1v"))
        types = [STRIDED if sending or one_type else INT] * max(len(blocks), 1)
        if shape == "w":
            types = [(INT, STRIDED)[(i + sending) % 2] for i in range(len(blocks))]
        counts = [n * STRIDED.size // t.size for n, t in zip(blocks, types, strict=False)]
        offsets = [0, *accumulate(n * t.extent for n, t in zip(counts, types, strict=False))]
        memory = f"buffer({offsets.pop()})"
        if shape == "1":
            return f"{memory}, {counts[0]}, {types[0].handle}"
        if shape == "v":
            places = array(offset // types[0].extent for offset in offsets)
            return f"{memory}, {array(counts)}, {places}, {types[0].handle}"
        places = array(offsets, "MPI_Aint" if self.routine in NEIGHBOUR else "int")
        handles = array((t.handle for t in types), "MPI_Datatype")
        return f"{memory}, {array(counts)}, {places}, {handles}"

    def _movement(self, rank):
        shapes = self.rule.shape
        sent = [self.block(rank, peer) for peer in self.destinations(rank)]
        received = [self.block(peer, rank) for peer in self.sources(rank)]
        if self.routine not in NEIGHBOUR:
            sent, received = sent or None, received or None
        else:  # A single count is the same for all edges, even if there is none.
            if shapes[0] == "1":
                sent = [self.block(rank, rank)] * max(len(sent), 1)
            if shapes[1] == "1":
                received = [self.block(rank, rank)] * max(len(received), 1)
        sides = [self._side(shapes[0], sent, True), self._side(shapes[1], received, False)]
        if self._is_in_place(rank):
            side = int(self.rule.kind == "O2A")
            sides[side] = self._side(shapes[side], None, False).replace("NULL", "MPI_IN_PLACE", 1)
        return ", ".join(sides)

    def _reduction(self, rank):
        local = self.comm.local(rank)
        shares = [self.block(rank, peer) for peer in local]
        count = shares[0]
        if self.routine == "Reduce_scatter":
            if self.comm.is_inter and len(shares) > 1:
                # Unequal shares, of which the other group's ranks know only the sum.
                shares[0], shares[1] = shares[0] + shares[1], 0
            count = array(shares)
        memory = f"buffer({sum(shares) * SHORT_INT.extent})"
        send = "MPI_IN_PLACE" if self._is_in_place(rank) else memory
        if self.routine == "Reduce":
            send = send if self.destinations(rank) else "NULL"
            memory = memory if rank == self.root else "NULL"
        return f"{send}, {memory}, {count}, {SHORT_INT.handle}, MPI_MAXLOC"

    def _is_in_place(self, rank):
        return self.in_place and (self.rule.kind == "A2A" or rank == self.root)

    def _root(self, rank):
        if self.root in self.comm.peers(rank):
            return self.comm.position(self.root)
        return "MPI_ROOT" if rank == self.root else "MPI_PROC_NULL"

    def arguments(self, rank):
        if self.rule.shape == "barrier":
            return self.comm.handle
        if self.rule.shape == "bcast":
            words = data(self.count, STRIDED) if rank == self.root else data(3 * self.count, INT)
        else:
            words = self._reduction(rank) if self.rule.shape == "reduce" else self._movement(rank)
        root = "" if self.rule.kind == "A2A" else f", {self._root(rank)}"
        return f"{words}{root}, {self.comm.handle}"


def expect_collective(scenario, call, element_size):
    """Notes one operation at each rank that records it."""
    kind, comm = call.rule.kind, call.comm
    for rank in comm.members if kind == "A2A" else [call.root]:
        sizes = [(pair, call.block(*pair) * element_size) for pair in call.recorded_pairs(rank)]
        for pair, size in sizes:
            scenario.expect(kind, comm, pair, size)
        scenario.operations[comm.name, rank].add(kind, sum(size for _, size in sizes))


def collective(
    scenario,
    comm,
    routine,
    form="blocking",
    *,
    count=1,
    root=None,
    in_place=False,
    plain=False,
    times=1,
    wait_later=False,
):
    """Calls it `times` times; a persistent one is made once and started that often."""
    call = Call(comm, routine, count, comm.members[-1] if root is None else root, in_place, plain)
    name = routine_name(routine, form)

    def emit(function, last_arguments=""):
        for rank in comm.members:
            scenario.emit([rank], f"{function}({call.arguments(rank)}{last_arguments})")

    if form == "persistent":
        request = scenario.variable("MPI_Request")
        emit(f"PERSISTENT({routine}_init)", f", MPI_INFO_NULL, &{request}")
    for turn in range(times):
        if form == "blocking":
            emit(name)
        elif form == "nonblocking":
            request = scenario.variable("MPI_Request")
            emit(name, f", &{request}")
            scenario.wait(comm.members, request, wait_later)
        else:
            start = "MPI_Startall(1, " if turn % 2 else "MPI_Start("
            scenario.emit(comm.members, f"{start}&{request})")
            scenario.wait(comm.members, request, wait_later and turn == times - 1)
        if not call.is_unseen(name):
            element = SHORT_INT if call.rule.shape == "reduce" else STRIDED
            expect_collective(scenario, call, element.size)
    if form == "persistent" and not wait_later:
        scenario.emit(comm.members, f"MPI_Request_free(&{request})")


def barrier(scenario, comm=None):
    collective(scenario, comm or scenario.world, "Barrier")
