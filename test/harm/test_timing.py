"""Timing calls and watching processes cost an awkward job a caveat at most."""

import os

import pytest

from support.openmpi import PMLS


@pytest.mark.parametrize("pml", PMLS)
def test_the_requests_of_a_wait_that_was_left_by_a_jump_are_never_read(run, openmpi, pml):
    openmpi.need_components(f"pml/{pml}")
    job = run("jumps_out", mca=PMLS[pml], via="env")
    assert job.traffic("user") == {(1, 0): (6 * 4, 6)}
    assert any("time in MPI is too low" in caveat for caveat in job.report()["caveats"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can choose its groups")
def test_the_memory_of_a_user_in_many_groups_is_measured(run):
    groups = ",".join(str(1_500_000_000 + number) for number in range(400))
    job = run("small", wrapper=["setpriv", "--groups", groups], via="env")
    assert all(rank["peak_resident_bytes"] > 1e6 for rank in job.report()["set_up"]["ranks"])
