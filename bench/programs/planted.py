"""planted.py SHAPE [cured]: as planted.c, with mpi4py, and with other ranks at fault."""

import hashlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

START = MPI.Wtime()
WORLD = MPI.COMM_WORLD
ME, RANKS = WORLD.rank, WORLD.size
NEXT, PREVIOUS = (ME + 1) % RANKS, (ME - 1) % RANKS
CURED = len(sys.argv) > 2
OUT, IN = memoryview(bytearray(1 << 20)), memoryview(bytearray(1 << 20))


def work(milliseconds: float) -> None:
    """Hashing lets other threads run meanwhile."""
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        hashlib.md5(OUT[:8192], usedforsecurity=False)


def exchange(size: int) -> None:
    MPI.Request.Waitall([WORLD.Irecv(IN[:size], PREVIOUS), WORLD.Isend(OUT[:size], NEXT)])


def skipped_barrier() -> None:
    if ME == 1:
        WORLD.Barrier()
    else:
        WORLD.recv(source=1)


def abort() -> None:
    work(500)
    if ME == 0:
        WORLD.Abort(3)
    WORLD.Barrier()


def even() -> None:
    for _ in range(100):
        work(20 / RANKS)
        WORLD.allreduce(1)


def threads() -> None:
    with ThreadPoolExecutor(1 if CURED else 6) as pool:
        for _ in range(20):
            list(pool.map(work, [10] * 6))
            exchange(8)


def halo() -> None:
    for _ in range(2000):
        exchange(500_000)
        work(0.1)


def uneven() -> None:
    for _ in range(100):
        work(8 if CURED else 12 if ME == 1 else 4)
        WORLD.sendrecv(ME, NEXT, source=PREVIOUS)


def in_turn() -> None:
    for _ in range(100):
        if CURED:
            work(6)
        if ME < RANKS - 1:
            WORLD.irecv(source=ME + 1).wait()
        if not CURED:
            work(6)
        if ME > 0:
            WORLD.isend(0, ME - 1).wait()
        WORLD.Ibarrier().Wait()


def tiny_sends() -> None:
    for _ in range(200):
        for _ in range(1 if CURED else 2000):
            exchange(16_000 if CURED else 8)
        work(1)


def small_reads() -> None:
    name = f"planted.{ME}.dat"
    file = os.open(name, os.O_RDWR | os.O_CREAT)
    os.write(file, OUT)
    for _ in range(10):
        work(40)
        for call in range((1 if CURED else 131_072) if ME == 1 else 0):
            os.pread(file, len(OUT) if CURED else 8, 8 * call)
        exchange(8)
    os.unlink(name)


def synced_writes() -> None:
    name = f"planted.{ME}.dat"
    file = os.open(name, os.O_WRONLY | os.O_CREAT)
    for _ in range(1000):
        work(0.5)
        os.pwrite(file, OUT[:200_000], 0)
        if not CURED:
            os.fsync(file)
    os.unlink(name)


def leak() -> None:
    kept = []
    for _ in range(200):
        work(10)
        if ME == 0 and not CURED:
            kept.append(bytes(OUT) * 2)
        exchange(8)


def loops() -> None:
    field = [0.0] * 2000
    for _ in range(100):
        for _ in range(1 if CURED else 100):
            for at in range(1, 1999):
                field[at] = (field[at + 1] + at) / 2
        WORLD.allreduce(field[1])


def products() -> None:
    import numpy as np

    matrix = np.ones((500, 500))
    for _ in range(int(os.environ.get("PRODUCTS", "20"))):
        WORLD.allreduce((matrix @ matrix)[0, 0])


def waits_for_input() -> None:
    for _ in range(50):
        work(15)
        if ME == 0 and not CURED:
            subprocess.run(["sleep", "0.015"], check=True)
        exchange(8)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    WORLD.Barrier()
    if ME == 0:
        print("seconds", MPI.Wtime() - START)
