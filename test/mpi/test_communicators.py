"""A communicator's record: its name, its members, and its life after MPI_Comm_free."""

import pytest

from support.claims import between

ODD_NAME = 'tab\there\nnew "é" %s,<b>'


@pytest.fixture(scope="module")
def job(run):
    return run("communicators", ranks=3, prof=True)


def records(job, name, rank=0):
    return [comm for comm in job.launch.totals[rank].communicators if comm.name == name]


def test_a_record_outlives_its_communicator(job):
    assert job.traffic(comm="freed") == {(0, 1): (10, 1)}
    (record,) = job.prof().named("freed", 0)
    assert record.operations["O2A"] == (20, 1)
    assert [comm.freed for comm in records(job, "freed")] == [True]


def test_a_record_carries_the_last_name_given(job):
    assert job.traffic(comm="last name") == {(0, 1): (3, 2)}
    assert job.prof().named("first name", 0) == []
    assert job.traffic(comm="still alive") == {(0, 1): (4, 1)}
    assert job.prof().named("renamed world", 0)


def test_freed_communicators_of_one_name_and_order_merge(job):
    (record,) = records(job, "loop")
    assert record.merged == 50
    assert job.traffic(comm="loop") == {(0, 1): (250, 50)}
    assert job.traffic("collective", comm="loop") == between([(0, 1), (0, 2)], 250, 50)


def test_another_order_of_members_does_not_merge(job):
    assert sorted(record.procs for record in job.prof().named("order", 0)) == [[0, 1, 2], [2, 1, 0]]
    assert job.traffic(comm="order") == {(0, 1): (6, 1), (2, 1): (6, 1)}


def test_live_communicators_of_one_name_do_not_merge(job):
    sizes = sorted(record.operations["O2A"].bytes for record in job.prof().named("twin", 0))
    assert sizes == [14, 16]


def test_a_communicator_that_reuses_a_freed_one_starts_afresh(job):
    """Open MPI gives it the same context id, and often the same address."""
    assert job.traffic(comm="before reuse") == {(0, 1): (11, 1)}
    assert job.traffic(comm="after reuse") == {(2, 1): (12, 1)}


def test_calls_outstanding_when_their_communicator_is_freed_count(job):
    assert job.traffic(comm="freed early") == {(0, 1): (26, 2)}


def test_a_name_stays_text(job):
    assert job.traffic(comm=ODD_NAME) == {(0, 1): (9, 1)}
    assert ODD_NAME in [comm["name"] for comm in job.report()["communicators"]]
    (name,) = {record.name for record in job.prof().records if record.name.startswith("tab")}
    assert name == r'tab\there\nnew "é" %s,<b>'


def test_world_and_self_have_records(job):
    assert [record.procs for record in job.prof().named("MPI_COMM_SELF", 2)] == [[2]]
    assert job.traffic(comm="MPI_COMM_SELF") == between([(0, 0), (1, 1), (2, 2)], 14)


def test_the_librarys_own_communicators_have_no_d_line(run):
    job = run("epochs", ranks=3, prof=True)
    assert {record.name for record in job.prof().records} == {"MPI_COMM_WORLD", "MPI_COMM_SELF"}


@pytest.mark.parametrize("what", ["communicators", "requests", "collectives", "windows"])
@pytest.mark.slow
def test_a_create_and_free_loop_uses_no_more_memory(run, what):
    """Open MPI leaks a little by itself, so the same job without peerscope is the measure."""
    turns = 300 if what == "windows" else 5000
    growth = [
        run("churn", args=[what, turns], via=via).shown()["growth"][0] for via in ("run", None)
    ]
    assert growth[0] - growth[1] < 8 * turns + 8192
