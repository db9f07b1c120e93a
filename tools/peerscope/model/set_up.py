"""Where and how a job ran. What was not recorded is None or empty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from peerscope.model.arrays import Ints
from peerscope.model.by_rank import ByRank


@dataclass(frozen=True)
class Node:
    processors: int | None = None  # hardware threads
    threads_per_core: int = 1
    memory_bytes: int | None = None
    devices: Sequence[str] = ()  # network devices that are faster than TCP, and up
    busy_seconds: float | None = None  # of all its processors while the job ran, whoever used them
    allowed_processors: int | None = None  # by the job's cgroup
    limit_bytes: int | None = None  # of the job's memory, if that is less than the node has

    @property
    def usable_processors(self) -> int:
        return self.allowed_processors or self.processors or 0

    @property
    def usable_cores(self) -> int:
        return self.usable_processors // self.threads_per_core

    @property
    def usable_bytes(self) -> int | None:
        return self.limit_bytes or self.memory_bytes


@dataclass(frozen=True)
class Allocation:
    """What the batch system gave the job."""

    processors: int  # hardware threads or cores, as the site counts them
    nodes: int | None = None
    has_gpus: bool = False


@dataclass(frozen=True)
class SetUp:
    pml: str | None = None
    within_node: Sequence[str] = ()  # the transports, which only ob1 shows
    between_nodes: Sequence[str] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)  # of MCA, that the user set
    environment: Mapping[str, str] = field(default_factory=dict)  # for threads, UCX and libfabric
    processors: ByRank[str] = field(default_factory=ByRank)  # such as "0-3,8"
    files: ByRank[str] = field(default_factory=ByRank)  # the one that each used most
    nodes: Mapping[str, Node] = field(default_factory=dict)
    allocation: Allocation | None = None
    is_interpreted: bool = False  # it runs under Python or the like
    launcher: str | None = None  # mpirun, srun, or none that Open MPI knows
    tasks_launched: int | None = None  # by another than mpirun, as its variables say
    io: str | None = None  # the component of MPI-IO
    lacks_single_copy: bool = False
    wrote_files: bool = False
    sanitizers: Sequence[str] = ()
    unknown_parameters: Sequence[str] = ()
    # By rank: the cores that a cgroup's quota pays for, and a name for that cgroup.
    quotas: ByRank[tuple[float, str]] = field(default_factory=ByRank)

    def processor_counts(self, ranks: Ints) -> Ints:
        """How many processors each rank may use; 0 if unknown."""
        counts = [len(processors_in(text)) for text in (*self.processors.distinct, "")]
        found: Ints = np.array(counts)[self.processors.positions(ranks)]
        return found

    @property
    def settings(self) -> dict[str, str]:
        """All that the user set."""
        return {**self.parameters, **self.environment}

    @property
    def transport(self) -> str | None:
        """Such as `ob1: vader within nodes, tcp between nodes`."""
        ways = [
            f"{' and '.join(names)} {where} nodes"
            for names, where in ((self.within_node, "within"), (self.between_nodes, "between"))
            if names
        ]
        return f"{self.pml}: {', '.join(ways)}" if ways else self.pml


@lru_cache(maxsize=1024)
def processors_in(text: str) -> frozenset[int]:
    """The members of a list such as "0-3,8"."""
    ranges = (part.partition("-") for part in text.split(",") if part)
    return frozenset(
        n for first, _, last in ranges for n in range(int(first), int(last or first) + 1)
    )
