"""What Open MPI 5.0 adds. Persistent collectives are in test_collectives.py, coll/han in
test_selection.py."""

import pytest

from support.claims import assert_exact, assert_same_results, between
from support.scenario import STRIDED, Scenario
from support.sends import MPI_4_EXCHANGES, send, send_partitioned, shift

RING = {0: 1, 1: 2, 2: 0}
SET_UP = {"MPI_Psend_init", "MPI_Precv_init", "partitioned set-up"}


@pytest.fixture(scope="module", autouse=True)
def _only_with_mpi_4(openmpi):
    openmpi.need_version(5)


@pytest.fixture(scope="module")
def scenario():
    s = Scenario(3)
    for mode in MPI_4_EXCHANGES:
        shift(s, s.dup(mode, s.world), RING, 10, STRIDED, mode=mode)
        shift(s, s.dup(f"open {mode}", s.world), {0: 1, 1: 2, 2: None}, 10, mode=mode)
    partitioned = s.dup("partitioned", s.world)
    send_partitioned(s, partitioned, (2, 1), 8, 1000, times=3)
    # Open MPI's first partitioned call waits until every rank of the world has made one.
    send_partitioned(s, s.world, (0, 2), 1, 4)
    send(s, partitioned, (0, 1), 7, tag=5)
    return s


@pytest.fixture(scope="module")
def job(run, scenario):
    return run(scenario, prof=True)


@pytest.mark.parametrize("mode", MPI_4_EXCHANGES)
def test_the_send_half_of_a_nonblocking_exchange_counts(job, mode):
    assert job.traffic(comm=mode) == between(RING.items(), 120)
    assert job.traffic(comm=f"open {mode}") == between([(0, 1), (1, 2)], 10)


def test_a_partitioned_send_is_one_user_message_for_each_start(job):
    assert job.traffic(comm="partitioned") == {(2, 1): (24_000, 3), (0, 1): (7, 1)}


def test_the_set_up_of_a_partitioned_send_is_internal_and_its_payload_is_not(job):
    causes = job.launch.by_cause()
    assert set(causes) - {"MPI_Comm_dup"} <= SET_UP
    assert job.traffic("internal", comm="partitioned", cause="MPI_Psend_init")[2, 1].messages == 1
    assert job.traffic("internal")[2, 1].bytes < 8 * 1000, "one start's payload"


def test_all_files_agree_with_the_program(job, scenario):
    assert_exact(job, scenario)


def test_the_application_receives_the_same_data(run, job, scenario):
    assert_same_results(job, run(scenario, via=None))


@pytest.mark.parametrize(
    ("steps", "rounds"),
    [("s", 1), ("ss", 2), ("w", 2)],
    ids=["one session", "one session after another", "a session beside MPI_Init"],
)
def test_a_job_with_sessions_is_counted(run, steps, rounds):
    # pml/ucx itself crashes when it is opened for a second session.
    job = run("sessions", ranks=3, args=[steps], mca={"pml": "^ucx"}, prof=True)
    assert job.traffic("user") == {(2, 0): (100 * rounds, rounds)}
    assert job.traffic("collective") == between([(0, 1), (0, 2)], 4 * rounds, rounds)
    assert job.prof()["E"] == job.traffic("user")
    assert job.report()["job"]["completed"]
