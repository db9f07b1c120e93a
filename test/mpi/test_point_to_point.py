"""Sends: one job, with a named communicator for each claim."""

import pytest

from support import sends
from support.claims import assert_exact, assert_same_results, between
from support.scenario import BYTE, DOUBLE, NOTHING, STRIDED, Scenario, data
from support.sends import send, shift

RING = {0: 1, 1: 2, 2: 3, 3: 0}
SIZES = [0, 1, 2, 3, 4, 7, 8, 1023, 1024, 1025, 1 << 20]


def start_together(scenario, comm):
    """Startall of three sends, a send to MPI_PROC_NULL and a receive, twice over."""
    requests = scenario.variable("MPI_Request", 5)
    calls = [
        ("Send", 1, 10),
        ("Bsend", 2, 20),
        ("Ssend", 1, 30),
        ("Send", None, 40),
        ("Recv", 3, 50),
    ]
    for i, (mode, peer, size) in enumerate(calls):
        envelope = f"{comm.position(peer)}, 0, {comm.handle}"
        scenario.emit([0], f"MPI_{mode}_init({data(size, BYTE)}, {envelope}, &{requests}[{i}])")
    for _ in range(2):
        scenario.emit([0], f"MPI_Startall(5, {requests})")
        for _, peer, size in calls[:3]:
            scenario.wait(*sends.post_receive(scenario, comm, (0, peer), size, BYTE))
            sends.expect_message(scenario, comm, 0, peer, size)
        scenario.emit([3], f"MPI_Send({data(50, BYTE)}, 0, 0, {comm.handle})")
        sends.expect_message(scenario, comm, 3, 0, 50)
        scenario.emit([0], f"MPI_Waitall(5, {requests}, MPI_STATUSES_IGNORE)")
    for i in range(5):
        scenario.emit([0], f"MPI_Request_free(&{requests}[{i}])")


def restart_bsend_in_flight(scenario, comm):
    """Each restart finds the previous message still on its way, so ob1 replaces the request."""
    request, size = scenario.variable("MPI_Request"), 300_000
    scenario.emit([0], f"MPI_Bsend_init({data(size, BYTE)}, 1, 0, {comm.handle}, &{request})")
    for _ in range(5):
        scenario.emit([0], f"MPI_Start(&{request})")
        scenario.wait([0], request)
        sends.expect_message(scenario, comm, 0, 1, size)
    sends.barrier(scenario)
    for _ in range(5):
        scenario.wait(*sends.post_receive(scenario, comm, (0, 1), size, BYTE))
    scenario.emit([0], f"MPI_Request_free(&{request})")


def start_after_freeing_the_type(scenario, comm):
    datatype, request = scenario.variable("MPI_Datatype"), scenario.variable("MPI_Request")
    for statement in (
        f"MPI_Type_contiguous(11, MPI_BYTE, &{datatype})",
        f"MPI_Type_commit(&{datatype})",
        f"MPI_Send_init(buffer(33), 3, {datatype}, 1, 0, {comm.handle}, &{request})",
        f"MPI_Type_free(&{datatype})",
        f"MPI_Start(&{request})",
        f"MPI_Request_free(&{request})",
    ):
        scenario.emit([0], statement)
    scenario.wait(*sends.post_receive(scenario, comm, (0, 1), 33, BYTE))
    sends.expect_message(scenario, comm, 0, 1, 33)


@pytest.fixture(scope="module")
def scenario():
    s = Scenario(4)

    def copy(name):
        return s.dup(name, s.world)

    for mode in sends.MODES:
        send(s, copy(mode), (1, 2), 100, DOUBLE, mode=mode, times=3)
        send(s, copy(f"large {mode}"), (2, 0), 100_000, mode=mode, times=2)
        send(s, copy(f"null {mode}"), (1, None), 100, mode=mode)
        send(s, copy(f"self {mode}"), (3, 3), 5, mode=mode)
    for mode in sends.EXCHANGES:
        shift(s, copy(mode), RING, 10, STRIDED, mode=mode)
        shift(s, copy(f"open {mode}"), {0: 1, 1: 2, 2: None}, 10, mode=mode)
        shift(s, copy(f"empty {mode}"), RING, 0, mode=mode)
    send(s, copy("never started"), (0, 1), 100, mode="Send_init", times=0)
    start_together(s, copy("Startall"))
    restart_bsend_in_flight(s, copy("Bsend in flight"))
    start_after_freeing_the_type(s, copy("freed type"))
    send(s, copy("no elements"), (0, 1), 0, DOUBLE)
    send(s, copy("empty type"), (0, 1), 9, NOTHING)
    send(s, copy("strided"), (0, 1), 10, STRIDED)
    send(s, s.comm("reversed", [3, 2, 1]), (3, 1), 17)
    inter = s.intercomm("inter", [2], [3, 0, 1])
    send(s, inter, (2, 3), 10)
    send(s, inter, (2, 1), 20, mode="Isend")
    send(s, inter, (0, 2), 30, mode="Send_init")
    sizes = copy("sizes")
    for size in SIZES:
        send(s, sizes, (3, 2), size)
    return s


@pytest.fixture(scope="module")
def job(run, scenario):
    return run(scenario, prof=True)


@pytest.mark.parametrize("mode", sends.MODES)
def test_each_send_or_start_is_one_message_at_the_sender(job, mode):
    assert job.traffic(comm=mode) == {(1, 2): (2400, 3)}
    assert job.traffic(comm=f"large {mode}") == {(2, 0): (200_000, 2)}


@pytest.mark.parametrize("mode", sends.MODES)
def test_proc_null_does_not_count(job, mode):
    assert job.prof().named(f"null {mode}", 1)
    assert job.traffic(comm=f"null {mode}") == {}


@pytest.mark.parametrize("mode", sends.MODES)
def test_a_message_to_oneself_counts(job, mode):
    assert job.traffic(comm=f"self {mode}") == {(3, 3): (5, 1)}


@pytest.mark.parametrize("mode", sends.EXCHANGES)
def test_the_send_half_of_an_exchange_counts(job, mode):
    assert job.traffic(comm=mode) == between(RING.items(), 120)
    assert job.traffic(comm=f"open {mode}") == between([(0, 1), (1, 2)], 10)
    assert job.traffic(comm=f"empty {mode}") == between(RING.items(), 0)


def test_a_persistent_send_does_not_count_at_its_init(job):
    assert job.traffic(comm="never started") == {}


def test_startall_counts_its_sends_only(job):
    assert job.traffic(comm="Startall") == {(0, 1): (80, 4), (0, 2): (40, 2), (3, 0): (100, 2)}


def test_a_buffered_send_counts_when_restarted_in_flight(job):
    assert job.traffic(comm="Bsend in flight") == {(0, 1): (1_500_000, 5)}


def test_a_persistent_send_outlives_its_datatype(job):
    assert job.traffic(comm="freed type") == {(0, 1): (33, 1)}


@pytest.mark.parametrize("comm", ["no elements", "empty type"])
def test_an_empty_message_counts(job, comm):
    assert job.traffic(comm=comm) == {(0, 1): (0, 1)}


def test_bytes_are_the_size_of_the_type_not_its_extent(job):
    assert job.traffic(comm="strided") == {(0, 1): (120, 1)}


def test_peers_are_world_ranks(job):
    assert job.traffic(comm="reversed") == {(3, 1): (17, 1)}


def test_the_peer_on_an_intercommunicator_is_in_the_remote_group(job):
    assert job.traffic(comm="inter") == {(2, 3): (10, 1), (2, 1): (20, 1), (0, 2): (30, 1)}


def test_histogram_buckets_are_powers_of_two(job):
    user = job.launch.histogram("user")
    buckets = {key[2]: count for key, count in user.items() if key[:2] == (3, 2)}
    assert buckets == {0: 1, 1: 1, 2: 2, 3: 2, 4: 1, 10: 1, 11: 2, 21: 1}


def test_all_files_agree_with_the_program(job, scenario):
    assert_exact(job, scenario)


def test_matrix_selects_a_communicator(job):
    assert job.matrix("user", "--comm", "reversed") == {(3, 1): (17, 1)}


def test_the_application_receives_the_same_data(run, job, scenario):
    assert_same_results(job, run(scenario, via=None))


def test_thread_multiple_counts_alike(run, scenario):
    assert_exact(run(scenario, args=["multiple"], prof=True), scenario)


def test_pml_ucx_counts_alike(run, openmpi, scenario):
    openmpi.need_components("pml/ucx")
    ucx = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
    assert_exact(run(scenario, mca=ucx, prof=True), scenario)


def test_counters_are_64_bit(run):
    job = run("huge", prof=True)
    size = (1 << 32) + (1 << 20)
    assert job.traffic("user") == {(0, 0): (size, 1)}
    assert job.launch.histogram("user") == {(0, 0, 33): 1}
    assert job.traffic("collective", cause="MPI_Bcast") == {(0, 1): (size, 1)}
    assert job.launch.by_cause()["MPI_Bcast"].bytes == size
    assert job.prof()["E"] == {(0, 0): (size, 1)}
    assert job.shown()["pvar"] == [size, 0]


def test_a_send_that_open_mpi_rejects_is_not_counted_and_its_error_is_returned(run):
    job = run("rejected")
    assert job.traffic("user") == {(0, 1): (8, 1)}
    assert job.traffic("collective") == {}
