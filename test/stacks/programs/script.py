"""script.py LIBMPI [hang]: it calls MPI through ctypes, so that any Python can run it."""

import ctypes
import os
import struct
import sys
import threading
import time
from pathlib import Path

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))


def stage(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(9))
        [turn * turn for turn in range(5000)]  # squares


def größe(seconds):
    end = time.thread_time() + seconds
    total = 0
    while time.thread_time() < end:
        for turn in range(20000): total += turn  # adds  # fmt: skip  # noqa: E701


class Solver:
    def __init__(self, rank):
        größe(0.3 + 0.5 * rank)

    def meet(self):
        mpi.MPI_Barrier(world)  # meets


def rest():
    time.sleep(0.4)  # rests


def main():
    mpi.MPI_Init(None, None)
    rank = int(os.environ["PMIX_RANK"])
    Path(f"progress.{rank}").write_bytes(struct.pack("3q", os.getpid(), os.getppid(), 1))
    if sys.argv[2:] and rank == 1:
        größe(1000)
    Solver(rank).meet()
    rest()
    thread = threading.Thread(target=stage, args=[0.4])
    thread.start()
    thread.join()
    mpi.MPI_Finalize()


main()
