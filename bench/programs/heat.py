"""heat.py SECONDS: a stencil in NumPy, with some loops in Python beside it."""

import json
import sys
import time

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

Field = NDArray[np.float64]
world = MPI.COMM_WORLD


def exchange(field: Field) -> None:
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    world.Sendrecv(field[-2], after, recvbuf=field[0], source=before)


def relax(field: Field) -> None:
    field[1:-1, 1:-1] = (
        field[:-2, 1:-1] + field[2:, 1:-1] + field[1:-1, :-2] + field[1:-1, 2:]
    ) / 4


def spectrum(field: Field) -> float:
    return float(np.abs(np.fft.rfft(field[:100])).max())


def source_term(x: float) -> float:
    return x * x - 3 * x + 1


def boundary(field: Field) -> None:
    for row in range(len(field)):
        field[row, 0] = sum(source_term(row / step) for step in range(1, 8)) * 1e-6


def log(field: Field) -> int:
    return len(json.dumps(field[1].tolist()))


def main() -> None:
    field = np.random.default_rng(world.rank).random((500, 500))
    end = time.monotonic() + float(sys.argv[1])
    while world.bcast(time.monotonic() < end):
        exchange(field)
        relax(field)
        boundary(field)
        world.allreduce(spectrum(field) + log(field))


main()
