"""Rank 1 is late for a broadcast."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD
world.Barrier()
time.sleep(0.5 * (world.rank == 1))
world.Bcast(bytearray(8), root=1)
