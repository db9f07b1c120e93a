"""What `--critical-path` measured. Times are nanoseconds unless a name says otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from peerscope.model.arrays import Ints

CALL_FAMILIES = ("send", "receive", "nonblocking", "collective", "test", "wait", "persistent")


@dataclass(frozen=True)
class ThreadTimes:
    """A row for each thread and phase."""

    rank: Ints
    thread: Ints
    phase: Ints  # a position in CriticalPath.names
    useful: Ints


@dataclass(frozen=True)
class PathTimes:
    """A row for each rank and phase: how far the longest paths grew meanwhile."""

    rank: Ints
    phase: Ints
    threads: Ints
    elapsed: Ints
    process_useful: Ints  # along the edges inside the process
    useful: Ints  # along all edges, like the next two
    outside_mpi: Ints
    outside_openmp: Ints


@dataclass(frozen=True)
class Waits:
    """A row for each waiting rank, rank waited for, routine and call site."""

    rank: Ints
    on: Ints
    routine: Ints  # a position in CriticalPath.names, like the next two
    module: Ints
    build_id: Ints
    address: Ints
    time: Ints


@dataclass(frozen=True)
class CriticalPath:
    names: Sequence[str]  # the first is empty: outside all phases, or no module
    threads: ThreadTimes
    paths: PathTimes
    waits: Waits
    shares: Mapping[int, float]  # seconds on the critical path by rank, largest first
    calls: Mapping[str, int]  # by CALL_FAMILIES
    peak_bytes: Mapping[int, int]  # by rank
    has_openmp: bool
    missing: Sequence[int]  # ranks that stored nothing
