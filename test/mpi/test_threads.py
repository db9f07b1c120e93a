"""Counts under MPI_THREAD_MULTIPLE."""

import pytest

from support.claims import between

THREADS, WAVES, TURNS = 4, 3, 3000
CALLS = THREADS * WAVES * TURNS
BOTH_WAYS = [(0, 1), (1, 0)]


@pytest.fixture(scope="module")
def job(run):
    return run("threads", args=[WAVES, TURNS])


def test_sends_of_many_threads_to_one_peer_are_exact(job):
    assert job.traffic(comm="MPI_COMM_WORLD") == between([(0, 0), (1, 1)], 2 * 8 * CALLS, 2 * CALLS)
    assert job.launch.histogram("user")[0, 0, 4] == 2 * CALLS


def test_puts_of_many_threads_to_one_window_are_exact(job):
    assert job.traffic("rma") == between(BOTH_WAYS, 4 * CALLS, CALLS)


def test_one_threads_collective_does_not_make_anothers_send_internal(job):
    rounds = CALLS // 100
    assert job.traffic(comm="own") == between(BOTH_WAYS, 16 * rounds, rounds)
    assert job.traffic("collective", comm="own") == between(BOTH_WAYS, 12 * rounds, 2 * rounds)
    causes = job.launch.by_cause(comm="own")
    assert causes["MPI_Allreduce"] == (2 * 4 * rounds, 2 * rounds)
    assert causes["MPI_Iallgather"] == (2 * 8 * rounds, 2 * rounds)


def test_a_pvar_read_meanwhile_never_goes_back_and_ends_exact(job):
    assert job.shown()["messages"] == [2 * CALLS, CALLS // 100]
