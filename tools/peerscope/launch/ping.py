"""The two-rank job of `peerscope doctor`. It calls libmpi by ctypes, so it needs no compiler."""

import ctypes
import sys

BYTES = 1000


def main(libmpi: str) -> None:
    ctypes.CDLL(libmpi, ctypes.RTLD_GLOBAL)
    # Through the whole process, so that a preloaded profiler gets the calls.
    mpi = ctypes.CDLL(None)
    world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
    byte = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_byte"))
    rank = ctypes.c_int()
    buffer = ctypes.create_string_buffer(BYTES)

    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(world, ctypes.byref(rank))
    if rank.value == 0:
        mpi.MPI_Send(buffer, BYTES, byte, 1, 0, world)
    else:
        mpi.MPI_Recv(buffer, BYTES, byte, 0, 0, world, None)
    mpi.MPI_Finalize()


if __name__ == "__main__":
    main(sys.argv[1])
