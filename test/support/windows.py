"""One-sided calls for a Scenario."""

from typing import NamedTuple

from support.collectives import Call, barrier, expect_collective
from support.scenario import INT, STRIDED, data

FLAVOURS = ["create", "allocate", "allocate_shared", "create_dynamic"]
WINDOW_WORDS = 4096
ADDRESS_BYTES = 8


class Access(NamedTuple):
    routine: str
    arguments: str
    carries: bool
    fetches: bool
    one_element: bool = False


IGNORED = "NULL, 0, MPI_DATATYPE_NULL"
# Sums use plain ints: osc/rdma itself gets a strided origin or result wrong.
ACCESSES = {
    "Put": Access("Put", "{data}, {target}, {span}", True, False),
    "Get": Access("Get", "{data}, {target}, {span}", False, True),
    "Accumulate": Access("Accumulate", "{ints}, {target}, {span}, MPI_SUM", True, False),
    "Get_accumulate": Access(
        "Get_accumulate", "{ints}, {ints}, {target}, {span}, MPI_SUM", True, True
    ),
    "Get_accumulate of no op": Access(
        "Get_accumulate", "{data}, {ints}, {target}, {span}, MPI_NO_OP", False, True
    ),
    "Get_accumulate of null": Access(
        "Get_accumulate", IGNORED + ", {ints}, {target}, {span}, MPI_NO_OP", False, True
    ),
}
ACCESSES |= {
    f"R{name.lower()}": access._replace(routine=f"R{access.routine.lower()}")
    for name, access in ACCESSES.items()
}
ACCESSES |= {
    "Fetch_and_op": Access(
        "Fetch_and_op", "{word}, {word}, MPI_INT, {target}, MPI_SUM", True, True, True
    ),
    "Fetch_and_op of no op": Access(
        "Fetch_and_op", "NULL, {word}, MPI_INT, {target}, MPI_NO_OP", False, True, True
    ),
    "Compare_and_swap": Access(
        "Compare_and_swap", "{word}, {word}, {word}, MPI_INT, {target}", True, True, True
    ),
}


class Window:
    """A window in a passive epoch on all ranks. Each access has a place of its own in it."""

    def __init__(self, scenario, comm, flavour):
        self._scenario, self.comm = scenario, comm
        self._used = 0
        self.handle = win = scenario.variable("MPI_Win")
        self._base = base = scenario.variable("int*")
        self._addresses = None
        size = WINDOW_WORDS * INT.size
        if flavour.startswith("allocate"):
            self._emit(
                f"MPI_Win_{flavour}({size}, 1, MPI_INFO_NULL, {comm.handle}, &{base}, &{win})"
            )
            self._emit(f"fill({base}, {WINDOW_WORDS})")
        elif flavour == "create":
            self._emit(f"{base} = buffer({size})")
            self._emit(f"MPI_Win_create({base}, {size}, 1, MPI_INFO_NULL, {comm.handle}, &{win})")
        else:
            self._emit(f"MPI_Win_create_dynamic(MPI_INFO_NULL, {comm.handle}, &{win})")
            self._emit(f"MPI_Win_attach({win}, {base} = buffer({size}), {size})")
            self._addresses = every = scenario.variable("MPI_Aint", len(comm.members))
            self._emit(f"MPI_Allgather(&{base}, 1, MPI_AINT, {every}, 1, MPI_AINT, {comm.handle})")
            expect_collective(scenario, Call(comm, "Allgather", 1, None, False), ADDRESS_BYTES)
        barrier(scenario, comm)
        self._emit(f"MPI_Win_lock_all(0, {win})")

    def _emit(self, statement):
        self._scenario.emit(self.comm.members, statement)

    def access(self, name, origin, target, count=1):
        """Moves `count` strided elements at the origin, which are three ints each at the target."""
        access, scenario = ACCESSES[name], self._scenario
        size = INT.size if access.one_element else count * STRIDED.size
        place = str(self._used)
        self._used += size
        assert self._used <= WINDOW_WORDS * INT.size
        if self._addresses and target is not None:
            place += f" + {self._addresses}[{self.comm.position(target)}]"
        arguments = access.arguments.format(
            data=data(count, STRIDED),
            ints=data(3 * count, INT),
            word=f"buffer({INT.size})",
            target=f"{self.comm.position(target)}, {place}",
            span=f"{3 * count}, MPI_INT",
        )
        if access.routine.startswith("R"):
            request = scenario.variable("MPI_Request")
            scenario.emit([origin], f"MPI_{access.routine}({arguments}, {self.handle}, &{request})")
            scenario.wait([origin], request)
        else:
            scenario.emit([origin], f"MPI_{access.routine}({arguments}, {self.handle})")
        if target is not None:
            scenario.expect("sent", self.comm, (origin, target), size if access.carries else 0)
            if access.fetches:
                scenario.expect("fetched", self.comm, (target, origin), size)

    def free(self):
        self._emit(f"MPI_Win_unlock_all({self.handle})")
        barrier(self._scenario, self.comm)
        self._emit(f"add_to_digest({self._base}, {WINDOW_WORDS})")
        if self._addresses:
            self._emit(f"MPI_Win_detach({self.handle}, {self._base})")
        self._emit(f"MPI_Win_free(&{self.handle})")
