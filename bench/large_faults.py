"""Synthetic runs with causes that need more cores or nodes than a laptop has.

Their times come from a machine that is not the one the diagnosis assumes: a rank copies 5 GB/s
within its node, and the ranks of a node share a link of 12.5 GB/s.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

import synthetic
from faults import HEALTHY, Fault, Job

STEPS = 1000
COPY_RATE, LINK_RATE, TCP_RATE = 5e9, 12.5e9, 1.1e9
MEGABYTE = 10**6


@dataclass(frozen=True)
class Machine:
    """Bytes for each step from `source` to `destination`, and where the ranks are."""

    node: NDArray[np.int64]
    source: ArrayLike
    destination: ArrayLike
    size: ArrayLike
    work: ArrayLike = 1.0  # seconds of each rank
    cause: int = 0
    asked: Callable[[int], bytes] = lambda _: b""  # a rank's tally of the collective
    link_rate: float = LINK_RATE
    facts: Sequence[str] = ("pml=ucx",)

    def write(self, run: Path) -> None:
        ranks = len(self.node)
        source, destination, size = np.broadcast_arrays(self.source, self.destination, self.size)
        apart = self.node[source] != self.node[destination]
        step = max(
            max(
                np.bincount(end, size * ~apart).max() / COPY_RATE,
                np.bincount(self.node[end], size * apart).max() / self.link_rate,
            )
            for end in (source, destination)
        )
        work = np.broadcast_to(self.work, ranks)
        seconds = float(work.max() + STEPS * step)
        kind = synthetic.INTERNAL if self.cause else synthetic.USER

        def described(rank: int) -> synthetic.Rank:
            peers, sent = destination[source == rank], size[source == rank]
            place = int((self.node[:rank] == self.node[rank]).sum())
            node = ("node_processors=128", "first_core=0", "device=mlx5_0") if place == 0 else ()
            tallied = synthetic.tallies(STEPS, STEPS * sent, peers, 0, self.cause, kind)
            sections = {
                synthetic.TALLIES: tallied + self.asked(rank),
                synthetic.SIZES: synthetic.sizes(STEPS, sent, peers, kind),
                **synthetic.times(seconds, seconds - work[rank]),
            }
            facts = [*self.facts, *node, f"processors={place}"]
            return synthetic.Rank(int(self.node[rank]), facts, sections)

        synthetic.write_ranks(run, ranks, seconds, map(described, range(ranks)))


def _collective(cause: int, kind: int, size: int) -> bytes:
    return synthetic.tallies(STEPS, STEPS * size, synthetic.EVERY_PEER, 0, cause, kind)


def large_faults() -> Iterator[tuple[Fault, Callable[[Path], None]]]:
    every = np.arange(512)
    blocks, ring, all_ranks = every // 128, (every + 1) % 512, tuple(range(512))
    grid = synthetic.stencil((8, 8, 8), reach=1, seed=1)
    doubling = every[:, None] ^ (1 << np.arange(9))
    others = np.delete(every, 5)
    tcp = ("pml=ob1", "within_node=vader", "between_nodes=tcp", "parameter=btl=self,vader,tcp")
    quarter = ("pml=ucx", "environment=SLURM_JOB_CPUS_PER_NODE=128(x16)")
    sums = _collective(synthetic.ALLREDUCE, synthetic.ALL_TO_ALL, MEGABYTE)
    cast = _collective(synthetic.BCAST, synthetic.ONE_TO_ALL, MEGABYTE)
    machines = {
        ("placement", "ring, ranks dealt to nodes", all_ranks): Machine(
            every % 4, every, ring, MEGABYTE
        ),
        ("placement", "shuffled grid", tuple(np.unique(np.nonzero(blocks != blocks[grid].T)[1]))): (
            Machine(blocks, every.repeat(6), grid.ravel(), 100_000)
        ),
        ("hot-spot", "all report to one", (5,)): Machine(blocks, others, 5, 100_000),
        ("hot-spot", "one heavy pair", (127, 128)): Machine(
            blocks, every, ring, np.where(every == 127, 50 * MEGABYTE, 100_000)
        ),
        ("collective-algorithm", "doubling Allreduce", all_ranks): Machine(
            blocks,
            every.repeat(9),
            doubling.ravel(),
            MEGABYTE,
            1,
            synthetic.ALLREDUCE,
            lambda _: sums,
        ),
        ("collective-algorithm", "linear Bcast", (5,)): Machine(
            blocks, 5, others, MEGABYTE, 1, synthetic.BCAST, lambda rank: cast * (rank == 5)
        ),
        ("slow-transport", "TCP beside InfiniBand", (127, 255, 383, 511)): Machine(
            blocks, every, ring, MEGABYTE, link_rate=TCP_RATE, facts=tcp
        ),
        ("idle-cores", "32 ranks on 128 cores", all_ranks): Machine(
            every // 32, every, ring, 1000, 100, facts=quarter
        ),
        ("imbalance", "one slow node", tuple(range(256, 384))): Machine(
            blocks, every, ring, 1000, np.where(blocks == 2, 150, 100)
        ),
        (HEALTHY, "ring in order", ()): Machine(blocks, every, ring, MEGABYTE, 10),
        (HEALTHY, "ring, dealt, little traffic", ()): Machine(every % 4, every, ring, 10_000, 100),
    }
    for (code, name, ranks), machine in machines.items():
        yield Fault(f"synthetic {name}", code, Job(""), tuple(map(int, ranks))), machine.write
