"""All that the default mode stores of a node whose ranks work and then meet in MPI_Allreduce."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

import synthetic
import synthetic_stacks
from synthetic_stacks import SLICES, At

SUMMARY_TYPE = 4
SUMMARY, LIFE, USES, PROCESS, LONG_WAITS, ALGORITHMS = 33, 38, 39, 41, 42, 43
INTERVAL = 10
_MOMENTS, _KERNELS, _ROWS_OF_KERNELS = 32, 60, 100
_LIBMPI = "/usr/lib/libmpi.so.40"
_STEP = (At("main", file="main.c", line=9), At("step"))
_WAITING = (
    *_STEP,
    *(
        At(name, _LIBMPI)
        for name in ("PMPI_Allreduce", "ompi_request_default_wait", "opal_progress")
    ),
)
ABSENT_RANK = 1


def work_of(rank: int) -> int:
    """The seconds for which it computes."""
    return 100 - rank % 11


def write_node(
    folder: Path,
    node: int,
    ranks: int,
    first: int,
    counts: Sequence[tuple[bytes, bytes]],
    hung: bool,
) -> None:
    """`counts` has the traffic and the histograms of each of its ranks."""
    seconds, own = 100 + ranks.bit_length(), range(first, first + len(counts))
    facts = [f"node={synthetic.node_name(node)}", f"interval={INTERVAL * 10**9}"]
    started = [(synthetic.FACTS, synthetic.strings(facts))]
    snapshots = [synthetic.snapshot(first, ranks, started, synthetic.RUNNING, seconds=0)]
    for rank, (tallies, sizes) in zip(own, counts, strict=True):
        sections = {synthetic.TALLIES: tallies, synthetic.SIZES: sizes}
        sections |= _times(seconds, work_of(rank))
        if hung and rank != ABSENT_RANK:
            age = (seconds - work_of(rank)) * 10**9 - rank
            flags = synthetic.COLLECTIVE | synthetic.HAS_COMMUNICATOR
            sections[synthetic.LAST_CALLS] = synthetic.open_call("MPI_Allreduce", age, flags)
        ending = ["ended=1", f"process={1000 + 3 * rank}"] if hung else []
        one = synthetic.Rank(node, [*facts[1:], *_set_up(rank, own), *ending], sections)
        state = synthetic.RUNNING if hung else synthetic.FINAL
        snapshots.append(synthetic.final_snapshot(rank, ranks, seconds, one, state))
    last = {rank: [(_STEP if rank == ABSENT_RANK else _WAITING, 0)] for rank in own}
    snapshots.append(synthetic_stacks.last_snapshot(last if hung else {first: []}, ranks))
    rows = {rank: _stack_times(seconds, work_of(rank), rank % 7) for rank in own}
    snapshots.append(synthetic_stacks.times_snapshot(_tree()[0], rows, ranks, seconds))
    name = folder / f"node-{synthetic.node_name(node)}"
    name.with_suffix(".snap").write_bytes(b"".join(snapshots))
    tallies = b"".join(one for one, _ in counts)
    name.with_suffix(".history").write_bytes(b"".join(_history(first, ranks, seconds, tallies)))


def _set_up(rank: int, own: range) -> Iterator[str]:
    yield from ("pml=ucx", f"processors={rank - own.start}")
    if rank == own.start:
        yield from (f"node_processors={len(own)}", "first_core=0", "device=mlx5_0")
    if rank == 0:
        yield from ("argument=./stencil", "openmpi=4.1.4", "launcher=mpirun")


@cache
def _times(seconds: int, work: int) -> dict[int, bytes]:
    elapsed, mpi = seconds * 10**9, (seconds - work) * 10**9
    totals = [elapsed, elapsed - mpi, 0, 0, 0, 0, 0, mpi, 0, 0, 0]
    uses = np.outer(np.arange(1, _MOMENTS + 1), totals) // _MOMENTS
    sections = synthetic.times(seconds, seconds - work)
    # Each also posts and waits, and broadcasts once.
    others = ((b"", 4), (b"", 5), (b"MPI_Bcast", 0))
    sections[synthetic.TIME] += b"".join(
        struct.pack("<32sqqII", n, 0, 10**6, k, 0) for n, k in others
    )
    served = (synthetic.ALLREDUCE, synthetic.TUNED, synthetic.RECURSIVE_DOUBLING, 4)
    return sections | {
        LIFE: struct.pack("<3q", 10**9, 10**8, elapsed // 100),
        USES: uses.astype("<i8").tobytes(),
        PROCESS: struct.pack("<5qI4x", 10**7, 10**7, 0, 10**7, 25_000, 1),
        LONG_WAITS: b"".join(struct.pack("<2q", n * 10**10, mpi // 500) for n in range(8)),
        ALGORITHMS: struct.pack("<QqQQ4I", synthetic.STEPS, mpi, 0, 0, *served),
    }


@cache
def _tree() -> tuple[dict[int, bytes], list[int], int]:
    """Its sections, the stacks that compute, and the one that waits."""
    tables = synthetic_stacks.Tables()
    computing = [
        tables.stack([*_STEP, At(f"phase_{n % 6}"), At(f"kernel_{n}", file="kernels.c", line=line)])
        for n in range(_KERNELS)
        for line in range(20 * n + 1, 20 * n + 4)
    ]
    waiting = tables.stack(_WAITING)
    return tables.sections(), computing, waiting


@cache
def _stack_times(seconds: int, work: int, variant: int) -> bytes:
    """`kernel_0` has half of the computing."""
    _, computing, waiting = _tree()
    others = np.random.default_rng(variant).choice(computing[3:], _ROWS_OF_KERNELS)
    parts: list[tuple[float, list[int]]] = [
        (work / 2, [computing[0]] * SLICES),
        (work / 2, others.tolist()),
        (seconds - work, [waiting] * SLICES),
    ]
    return b"".join(
        synthetic_stacks.time_rows(time / len(stacks), stacks, np.arange(len(stacks)) % SLICES, 0)
        for time, stacks in parts
    )


def _history(first: int, ranks: int, seconds: int, tallies: bytes) -> Iterator[bytes]:
    """The samples have only their sums. No report reads the matrices that some also have."""
    rows = np.frombuffer(tallies, synthetic.TALLY_LAYOUT)
    kinds = (rows[rows["f5"] == kind] for kind in (synthetic.USER, synthetic.INTERNAL))
    totals = [int(one[column].sum()) for one in kinds for column in ("f0", "f1")]
    for moment in range(INTERVAL, seconds, INTERVAL):
        summary = struct.pack("<7Q", 0, *(one * moment // seconds for one in totals), 0, 0)
        yield synthetic.snapshot(first, ranks, [(SUMMARY, summary)], SUMMARY_TYPE, seconds=moment)
