"""Write run folders without MPI, from docs/run-folder.md. The analysis tests use this too."""

import itertools
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RUNNING, FINAL, PHASE = range(3)
FACTS, NAMES, GROUPS, COMMUNICATORS, TALLIES, SIZES = range(1, 7)
LAST_CALLS = 32
TIME, USAGE, COURSE, PENDING = range(34, 38)
INSIDE, HAS_PEER, HAS_TAG, HAS_COMMUNICATOR, SENDS, RECEIVES, COLLECTIVE, WAITS = (
    1 << bit for bit in range(8)
)
USER, INTERNAL, ONE_TO_ALL, ALL_TO_ONE, ALL_TO_ALL, RMA_SENT, RMA_FETCHED = range(7)
EVERY_PEER, LATER_PEERS, NOBODY, OTHER_JOB = -1, -2, -3, -16

STARTED = 1_700_000_000 * 10**9

_NAMES = (
    *("", "MPI_COMM_WORLD", "MPI_COMM_SELF", "MPI_Allreduce", "MPI_Bcast", "MPI_Alltoallv"),
    *("tuned", "recursive_doubling"),
)
ALLREDUCE, BCAST, ALLTOALLV, TUNED, RECURSIVE_DOUBLING = range(3, 8)
TALLY_LAYOUT = "<u8,<u8,<i4,<u4,<u4,<u4"
STEPS = 1000
_MOMENTS = 50


class Rank(NamedTuple):
    node: int
    facts: Sequence[str]
    sections: Mapping[int, bytes]


def snapshot(
    rank: int,
    ranks: int,
    sections: Iterable[tuple[int, bytes]],
    state: int = FINAL,
    started: int = STARTED,
    seconds: float = 2,
    version: int = 1,
) -> bytes:
    body = struct.pack("<Iiiqq", state, rank, ranks, started, started + int(seconds * 1e9))
    body += b"".join(
        struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)
        for kind, data in sections
        if data
    )
    return b"PEERSNAP" + struct.pack("<III", version, 20 + len(body), zlib.crc32(body)) + body


def strings(texts: Iterable[str]) -> bytes:
    return b"".join(text.encode(errors="surrogateescape") + b"\0" for text in texts)


def group_run(group: int, first: int, count: int = 1, stride: int = 0) -> bytes:
    return struct.pack("<Qiii4x", group, first, count, stride)


def communicator(local: int, remote: int, name: int, flags: int, position: int) -> bytes:
    return struct.pack("<QQIIIi", local, remote, name, flags, 1, position)


def open_call(routine: str, age: int, flags: int, peer: int = -1, tag: int = 0) -> bytes:
    """A last call that has not returned, on the rank's first communicator."""
    return struct.pack("<40sqIiii", routine.encode(), age, INSIDE | flags, 0, peer, tag)


def tallies(
    messages: ArrayLike, size: ArrayLike, peer: ArrayLike, comm: int, cause: int, kind: int
) -> bytes:
    return records(TALLY_LAYOUT, peer, (messages, size, peer, comm, cause, kind))


def sizes(messages: ArrayLike, size: ArrayLike, peer: ArrayLike, kind: int) -> bytes:
    """The histogram of messages that are each of `size` bytes."""
    bucket = np.frexp(np.asarray(size, float))[1]
    return records("<u8,<i4,<u2,<u2", peer, (messages, peer, kind, bucket))


def times(seconds: float, in_mpi: float, queued: float = 0) -> dict[int, bytes]:
    """The sections of a rank that spins in MPI_Allreduce for `in_mpi` of its `seconds`."""
    elapsed, mpi, waited = (round(one * 1e9) for one in (seconds, in_mpi, queued))
    busy, resident = elapsed - waited, 10**8
    kernel = (elapsed, busy, 0, waited, busy, waited, resident, resident)
    course = np.outer(np.arange(1, _MOMENTS + 1), [elapsed, mpi, busy, waited, 0, 0]) // _MOMENTS
    course[:, 4] = resident
    return {
        TIME: struct.pack("<32sqqII", b"MPI_Allreduce", mpi, 0, 0, 0),
        # No input or output, no cost of peerscope's own, and one busy thread.
        USAGE: struct.pack("<9q56xqQI20x", elapsed, *kernel, mpi, STEPS, 1),
        COURSE: course.astype("<i8").tobytes(),
    }


_dtype = cache(np.dtype)


def records(layout: str, like: ArrayLike, columns: Sequence[ArrayLike]) -> bytes:
    records = np.zeros(np.size(like), _dtype(layout))
    for index, column in enumerate(columns):
        records[f"f{index}"] = column
    return records.tobytes()


def stencil(shape: Sequence[int], reach: int = 3, seed: int | None = None) -> NDArray[np.int64]:
    """Each rank's neighbours on a periodic grid, faces first: 6 for reach 1, 26 for reach 3."""
    count = int(np.prod(shape))
    order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
    steps = sorted(itertools.product((-1, 0, 1), repeat=3), key=np.count_nonzero)[1:]
    steps = [step for step in steps if np.count_nonzero(step) <= reach]
    neighbours = np.zeros((count, len(steps)), np.int64)
    for column, step in enumerate(steps):
        neighbours[order, column] = np.roll(order.reshape(shape), step, (0, 1, 2)).ravel()
    return neighbours


def write_stencil(
    run: Path, shape: Sequence[int], per_node: int = 128, timed: bool = True, hung: bool = False
) -> None:
    """A halo exchange with 26 neighbours, a broadcast, and Allreduce by recursive doubling.

    If `timed`, it has all that the default mode stores: each rank computes for 90 to 100 s.
    If also `hung`, it was killed while all waited in MPI_Allreduce for rank 1.
    """
    neighbours = stencil(shape)
    ranks = len(neighbours)
    halo = np.repeat([80_000, 800, 8], [6, 12, 8])
    bits = 1 << np.arange((ranks - 1).bit_length())

    def counts(rank: int) -> tuple[bytes, bytes]:
        # A collector stores the peers in order.
        partners, order = np.sort((rank ^ bits)[rank ^ bits < ranks]), np.argsort(neighbours[rank])
        peers, size = neighbours[rank, order], halo[order] + rank % 97 * 8
        return (
            tallies(STEPS, size * STEPS, peers, 0, 0, USER)
            + tallies(STEPS, 8 * STEPS, partners, 0, ALLREDUCE, INTERNAL)
            + tallies(STEPS, 8 * STEPS, EVERY_PEER, 0, ALLREDUCE, ALL_TO_ALL)
            + (b"" if rank else tallies(1, 10**6, EVERY_PEER, 0, BCAST, ONE_TO_ALL)),
            sizes(STEPS, size, peers, USER) + sizes(STEPS, 8, partners, INTERNAL),
        )

    _write(run, ranks, per_node, map(counts, range(ranks)), timed, hung)


def write_all_to_all(run: Path, ranks: int, per_node: int = 128) -> None:
    """Every pair has user traffic, and an Alltoallv block with the internal traffic for it."""
    random = np.random.default_rng(0)

    def counts(rank: int) -> tuple[bytes, bytes]:
        peers = np.delete(np.arange(ranks), rank)
        size = random.integers(4096, 8192, len(peers))
        return (
            tallies(STEPS, size * STEPS, peers, 0, 0, USER)
            + tallies(10, size * 10, peers, 0, ALLTOALLV, INTERNAL)
            + tallies(0, size * 10, peers, 0, ALLTOALLV, ALL_TO_ALL)
            + tallies(10, 0, EVERY_PEER, 0, ALLTOALLV, ALL_TO_ALL),
            sizes(STEPS, size, peers, USER) + sizes(10, size, peers, INTERNAL),
        )

    _write(run, ranks, per_node, map(counts, range(ranks)), timed=True)


def _write(
    run: Path,
    ranks: int,
    per_node: int,
    counts: Iterator[tuple[bytes, bytes]],
    timed: bool,
    hung: bool = False,
) -> None:
    from synthetic_node import write_node  # which builds on this module

    if not timed:
        each = enumerate(dict(zip((TALLIES, SIZES), one, strict=True)) for one in counts)
        write_ranks(run, ranks, 2, (Rank(rank // per_node, [], one) for rank, one in each))
        return
    folder = _job_folder(run)
    for node, first in enumerate(range(0, ranks, per_node)):
        write_node(folder, node, ranks, first, list(itertools.islice(counts, per_node)), hung)


def write_ranks(run: Path, ranks: int, seconds: float, each: Iterable[Rank]) -> None:
    folder = _job_folder(run)
    for rank, one in enumerate(each):
        with (folder / f"node-{node_name(one.node)}.snap").open("ab") as file:
            file.write(final_snapshot(rank, ranks, seconds, one))


def final_snapshot(rank: int, ranks: int, seconds: float, one: Rank, state: int = FINAL) -> bytes:
    sections = {
        FACTS: strings([f"node={node_name(one.node)}", *one.facts]),
        NAMES: strings(_NAMES),
        GROUPS: group_run(1, 0, ranks, 1) + group_run(2 + rank, rank),
        COMMUNICATORS: communicator(1, 0, 1, 0, rank) + communicator(2 + rank, 0, 2, 0, 0),
        **one.sections,
    }
    return snapshot(rank, ranks, sections.items(), state, seconds=seconds)


def node_name(node: int) -> str:
    return f"cn{node:04}"


def _job_folder(run: Path) -> Path:
    folder = run / "job-0000000000000001"
    folder.mkdir(parents=True)
    return folder
