"""The same small job from Fortran and Python, which do not go through the C entry points."""

import pytest

from support.claims import between

BINDINGS = {"mpif.h": "-DUSE_MPIF_H", "use_mpi": "-DUSE_MPI", "use_mpi_f08": "-DUSE_MPI_F08"}


def assert_counted(job):
    assert job.traffic("user") == {(0, 1): (40 + 2 * 12, 3)}
    assert job.traffic("user", comm="copy") == job.traffic("user")
    assert job.traffic("O2A") == {(1, 0): (20, 1)}
    assert job.traffic("A2A") == between([(0, 1), (1, 0)], 8)
    assert job.traffic("rma") == {(0, 1): (28, 1)}
    causes = job.launch.by_cause()
    assert (causes["MPI_Bcast"], causes["MPI_Allreduce"]) == ((20, 1), (16, 2))
    assert {"MPI_Comm_dup", "MPI_Comm_create_group", "MPI_Win_create"} <= set(causes)


@pytest.mark.parametrize("binding", BINDINGS)
def test_fortran_is_counted(run, openmpi, binding):
    openmpi.need_binding(binding)
    # mpif.h declares no interfaces, so gfortran takes buffers of two types for a mistake.
    assert_counted(run("from_fortran", flags=[BINDINGS[binding], "-fallow-argument-mismatch"]))


@pytest.mark.parametrize("via", ["run", "env"])
def test_mpi4py_is_counted(run, via):
    assert_counted(run("from_python", via=via))
