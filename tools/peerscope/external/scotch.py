"""Partition a graph with Scotch's `gmap` program."""

import shutil
import subprocess

import numpy as np

from peerscope import sparse
from peerscope.errors import PeerscopeError
from peerscope.model.arrays import Ints
from peerscope.model.job import NO_PARTITIONER

# Debian's name, then Scotch's own.
_PROGRAMS = ("scotch_gmap", "gmap")
# Scotch adds weights up in 32 bits.
_TOTAL_WEIGHT = 2**28

# Recursive bisection without diffusion: a tenth of the time, for a slightly larger cut.
_QUICK = (
    "-mr{job=t,map=t,poli=S,bal=0.01,"
    "sep=m{vert=120,low=h{pass=4}f{bal=0.01,move=60},asc=f{bal=0.01,move=60}}}",
)


def program() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def partition(graph: "sparse.csr_array", sizes: Ints, imbalance: float | None) -> Ints:
    """A `Partitioner`. Given an imbalance, it uses Scotch's own strategy for quality."""
    if (gmap := program()) is None:
        raise PeerscopeError(NO_PARTITIONER)
    strategy = _QUICK if imbalance is None else ("-cq", f"-b{imbalance}")
    target = f"cmpltw {len(sizes)} {' '.join(map(str, sizes))}\n"
    done = subprocess.run(
        [gmap, "-Cd", *strategy],
        input=_source(graph) + target,
        capture_output=True,
        text=True,
        check=False,
    )
    words = done.stdout.split()
    if done.returncode or len(words) != 1 + 2 * graph.shape[0]:
        raise PeerscopeError(f"{gmap} failed: {done.stderr.strip() or done.returncode}")
    vertices, parts = np.array(words[1:], np.int64).reshape(-1, 2).T
    part_of: Ints = parts[np.argsort(vertices)]
    return part_of


def check() -> None:
    """Raises unless the program keeps two pairs of neighbours together."""
    pairs = sparse.csr_array(np.eye(4, dtype=np.int64)[[2, 3, 0, 1]])
    parts = partition(pairs, np.array([2, 2]), None)
    if not parts[0] == parts[2] != parts[1] == parts[3]:
        raise PeerscopeError(f"{program()} split a graph of two pairs wrongly.")


def _source(graph: "sparse.csr_array") -> str:
    """Scotch's source graph format, with edge weights. Edges too light to weigh are left out."""
    scaled = graph.copy()
    scaled.data = np.rint(graph.data * (_TOTAL_WEIGHT / graph.data.sum(dtype=float))).astype(int)
    scaled.eliminate_zeros()
    edges = np.column_stack([scaled.data, scaled.indices]).ravel()
    numbers = np.insert(edges, 2 * scaled.indptr[:-1], np.diff(scaled.indptr))
    pieces = np.array_split(numbers, len(numbers) // 100_000 + 1)
    body = "".join(("%d " * len(piece)) % tuple(piece.tolist()) for piece in pieces)
    return f"0\n{scaled.shape[0]} {scaled.nnz}\n0 010\n{body}\n"
