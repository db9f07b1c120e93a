"""Comparisons of a job with the Scenario that it ran."""

from support.snapshots import KINDS
from support.traffic import Traffic

PREDICTED_KINDS = [kind for kind in KINDS if kind != "internal"]


def assert_communicator_exact(job, scenario, name):
    """Its traffic in the run folder, and its record in the .prof files."""
    for kind in PREDICTED_KINDS:
        assert job.traffic(kind, comm=name) == scenario.traffic(kind, name), (name, kind)
    comm = scenario.comms[name]
    for rank in comm.members:
        (record,) = job.prof().named(name, rank)
        assert record.procs == comm.local(rank)
        expected = scenario.operations[name, rank]
        assert record.operations == {kind: expected[kind] for kind in ("O2A", "A2O", "A2A")}


def assert_exact(job, scenario):
    """Everything that the rules predict, in the run folder and in the .prof files."""
    for name in scenario.comms:
        assert_communicator_exact(job, scenario, name)
    for kind in PREDICTED_KINDS:
        assert job.traffic(kind) == scenario.traffic(kind), kind
    assert job.launch.histogram("user") == scenario.histogram

    prof, true = job.prof(), scenario.traffic
    assert prof["E"] == true("user")
    assert prof["I"] == job.traffic("internal")
    assert prof["C"] == true("O2A") + true("A2O").reversed() + true("A2A")
    assert prof["S"] == true("sent")
    assert prof["R"] == true("fetched").reversed()


def assert_same_results(job, other):
    """The application received the same data in both jobs."""
    for rank in range(job.ranks):
        assert job.shown(rank)["digest"] == other.shown(rank)["digest"]


def between(pairs, size, messages=1):
    """The same traffic for each of the (source, destination) pairs."""
    traffic = Traffic()
    for pair in pairs:
        traffic.add(pair, size, messages)
    return traffic
