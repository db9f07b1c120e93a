"""What a job's messages would take on typical hardware. docs/diagnosis.md lists the speeds."""

from dataclasses import dataclass

import numpy as np

from peerscope.model import Job
from peerscope.model.arrays import Floats
from peerscope.model.loads import BETWEEN_NODES, ITSELF, WITHIN_NODE, Loads
from peerscope.model.memo import remembered
from peerscope.model.tables import UNKNOWN

_SHARED_MEMORY_OF_UCX = {"all", "sm", "shm", "mm", "posix", "sysv", "xpmem"}
_TCP_ALONE = {"tcp", "self", "cma", "knem", "cuda_copy", "rocm_copy"}
# Time in MPI beyond so many times the typical is waiting, and has another cause.
SLOWEST = 6


@dataclass(frozen=True)
class Link:
    latency: float  # seconds for each message
    bandwidth: float  # bytes a second


SHARED_MEMORY = Link(0.3e-6, 10e9)
FABRIC = Link(1.5e-6, 10e9)
TCP = Link(10e-6, 1.5e9)


@dataclass(frozen=True)
class Network:
    within: Link
    between: Link

    @classmethod
    def of(cls, job: Job) -> "Network":
        within, between = uses_tcp(job)
        return cls(TCP if within else SHARED_MEMORY, TCP if between else FABRIC)

    def slowest(self, job: Job) -> Link:
        links = [self.within, *([self.between] if len(job.nodes) > 1 else [])]
        return max(links, key=lambda link: link.latency)

    def seconds(self, job: Job, loads: Loads | None = None) -> Floats:
        """For each rank: the longer of sending and receiving, for itself or for its node's link."""
        loads = job.totals.sent.loads if loads is None else loads
        node, seconds = job.node_of_rank - UNKNOWN, np.zeros(job.ranks)
        links = {ITSELF: self.within, WITHIN_NODE: self.within, BETWEEN_NODES: self.between}
        for size, messages in loads.table:
            own = np.zeros(job.ranks)
            for reach in np.flatnonzero(loads.totals.any(axis=0)).tolist():
                own += messages[reach] * links[reach].latency + size[reach] / links[reach].bandwidth
            of_node = (np.bincount(node, size[BETWEEN_NODES]) / self.between.bandwidth)[node]
            seconds = np.maximum(seconds, np.maximum(own, of_node * (own > 0)))
        return seconds

    def longest(self, job: Job) -> float:
        """Of all that the job sent, on the rank for which it takes longest."""
        return _longest(self, job)


@remembered(2)
def _longest(network: Network, job: Job) -> float:
    return float(network.seconds(job).max())


def uses_tcp(job: Job) -> tuple[bool, bool]:
    """Within nodes, and between them. UCX does not tell, so only its UCX_TLS can."""
    set_up = job.set_up
    if set_up.pml != "ucx":
        return "tcp" in set_up.within_node, "tcp" in set_up.between_nodes
    allowed = set(set_up.environment.get("UCX_TLS", "all").lower().split(","))
    only_tcp = "tcp" in allowed and allowed - _SHARED_MEMORY_OF_UCX <= _TCP_ALONE
    within = only_tcp and not allowed & _SHARED_MEMORY_OF_UCX and job.ranks > len(job.nodes)
    return within, only_tcp and "all" not in allowed and len(job.nodes) > 1
