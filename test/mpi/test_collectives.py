"""Collectives: a job for each form, with a named communicator for each call."""

import pytest

from support import collectives
from support.claims import (
    assert_communicator_exact,
    assert_exact,
    assert_same_results,
    between,
)
from support.collectives import FORMS, IN_PLACE, INTER, INTRA, NEIGHBOUR, collective, routine_name
from support.scenario import Scenario

MEMBERS = [3, 0, 4, 1, 2]
EDGES = [(0, 1), (0, 1), (1, 1), (3, 0), (1, 3), (3, 4)]
CASES = {
    "intra": INTRA,
    "in place": IN_PLACE,
    "empty": INTRA,
    "alone": INTRA,
    "inter from the smaller": INTER,
    "inter from the larger": INTER,
    "cartesian": NEIGHBOUR,
    "graph": NEIGHBOUR,
    "distributed graph": NEIGHBOUR,
    "empty neighbours": NEIGHBOUR,
}


def every_collective(form):
    """Nonblocking and persistent calls are all outstanding at once."""
    s = Scenario(5)
    intra = s.comm("intra", MEMBERS)
    inter = s.intercomm("inter", MEMBERS[:2], MEMBERS[2:])
    graph = s.graph("graph", MEMBERS, EDGES)
    settings = {
        "intra": (intra, {"root": 1}),
        "in place": (intra, {"root": 1, "in_place": True}),
        "empty": (intra, {"count": 0}),
        "alone": (s.comm("alone", [2]), {}),
        "inter from the smaller": (inter, {"root": 0}),
        "inter from the larger": (inter, {"root": 1}),
        # Its axes give a repeated neighbour, MPI_PROC_NULL and an edge to oneself.
        "cartesian": (s.cartesian("cartesian", [2, 0, 3, 1], [2, 2, 1], [True, False, True]), {}),
        "graph": (graph, {}),
        "distributed graph": (s.distributed_graph("distributed graph", MEMBERS, EDGES), {}),
        "empty neighbours": (graph, {"count": 0}),
    }
    calls = [
        (s.dup(f"{case} {routine}", settings[case][0]), routine, {"count": 7, **settings[case][1]})
        for case, routines in CASES.items()
        for routine in routines
    ]
    for comm, routine, choices in calls:
        collective(s, comm, routine, form, times=2, wait_later=True, **choices)
    return s


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="module")
def scenario(form):
    return every_collective(form)


@pytest.fixture(scope="module")
def job(run, scenario):
    return run(scenario, prof=True)


@pytest.mark.parametrize("case", CASES)
def test_each_call_is_counted_by_its_meaning(job, scenario, case):
    for routine in CASES[case]:
        assert_communicator_exact(job, scenario, f"{case} {routine}")


def test_all_files_agree_with_the_program(job, scenario):
    assert_exact(job, scenario)


def test_the_application_receives_the_same_data(run, job, scenario):
    assert_same_results(job, run(scenario, via=None))


def test_each_call_is_recorded_under_its_own_name(job, form):
    for routine in INTRA:
        tallies = job.launch.tallies("collective", comm=f"intra {routine}")
        assert {tally.cause for _, tally in tallies} == {routine_name(routine, form)}


@pytest.mark.parametrize("case", ["intra", "in place", "inter from the larger", "graph"])
def test_each_call_is_the_cause_of_its_internal_traffic(job, form, case):
    for routine in CASES[case]:
        causes = set(job.launch.by_cause(comm=f"{case} {routine}")) - {"MPI_Comm_dup"}
        assert causes == {routine_name(routine, form)}


# The tests below state some answers as plain numbers, to check the Scenario's arithmetic too.
# Each call was made twice, with 7 elements of 12 bytes, or of 6 bytes in reductions.


def test_a_broadcast_is_recorded_at_the_root(job):
    from_root = between([(1, 0), (1, 2), (1, 3), (1, 4)], 168, 2)
    assert job.traffic("O2A", comm="intra Bcast") == from_root
    assert job.prof().named("intra Bcast", 1)[0].operations["O2A"] == (672, 2)
    assert job.prof().named("intra Bcast", 0)[0].operations["O2A"] == (0, 0)


def test_a_gather_keeps_empty_blocks_as_messages(job):
    gathered = {(0, 1): (168, 2), (2, 1): (504, 2), (3, 1): (672, 2), (4, 1): (0, 2)}
    assert job.traffic("A2O", comm="intra Gatherv") == gathered


def test_matrix_turns_a_reduction_round(job):
    to_root = between([(0, 1), (2, 1), (3, 1), (4, 1)], 84, 2)
    assert job.matrix("collective", "--comm", "intra Reduce") == to_root


def test_a_scan_goes_to_the_higher_ranks_of_its_communicator(job):
    pairs = [(a, b) for i, a in enumerate(MEMBERS) for b in MEMBERS[i + 1 :]]
    assert job.traffic("A2A", comm="intra Scan") == between(pairs, 84, 2)
    assert job.prof().named("intra Scan", MEMBERS[-1])[0].operations["A2A"] == (0, 2)


def test_a_repeated_neighbour_counts_each_time(job):
    expected = {(0, 1): (336, 4), (3, 0): (168, 2), (1, 3): (168, 2), (3, 4): (168, 2)}
    assert job.traffic("A2A", comm="distributed graph Neighbor_alltoall") == expected


def test_the_peers_on_an_intercommunicator_are_the_remote_group(job):
    assert job.traffic("O2A", comm="inter from the smaller Bcast") == between(
        [(0, 4), (0, 1), (0, 2)], 168, 2
    )


def test_a_uniform_collective_is_stored_once_for_all_its_peers(job):
    for routine in ("Allreduce", "Alltoall", "Barrier", "Scan"):
        ranks = [rank for rank, _ in job.launch.tallies("collective", comm=f"intra {routine}")]
        assert sorted(ranks) == sorted(MEMBERS)


def test_only_the_documented_empty_calls_are_unseen(job, form):
    unseen = {r for r in INTRA if not job.traffic("collective", comm=f"empty {r}")}
    documented = {r for r in INTRA if routine_name(r, form) in collectives.UNSEEN_WITHOUT_DATA}
    assert unseen == documented


def test_the_report_totals_the_collectives(job, scenario):
    assert job.report()["traffic"]["collective"] == scenario.traffic("collective").total._asdict()


def test_a_persistent_collective_does_not_count_at_its_init(run):
    s = Scenario(2)
    for routine in INTRA:
        collective(s, s.world, routine, "persistent", times=0)
    assert run(s).traffic("collective") == {}


def test_reduce_scatter_between_groups_has_an_exact_total_and_a_caveat(run):
    s = Scenario(4)
    inter = s.intercomm("inter", [0], [1, 2, 3])
    for rank, shares in {0: "7", 1: "1, 2, 4", 2: "1, 2, 4", 3: "1, 2, 4"}.items():
        arguments = f"buffer(28), buffer(28), (int[]){{{shares}}}, MPI_INT, MPI_SUM"
        s.emit([rank], f"MPI_Reduce_scatter({arguments}, {inter.handle})")
    job = run(s, prof=True)
    traffic = job.traffic("collective")
    assert sorted(traffic[0, peer] for peer in (1, 2, 3)) == [(9, 1), (9, 1), (10, 1)]
    assert [traffic[peer, 0] for peer in (1, 2, 3)] == [(28, 1)] * 3
    assert job.prof().named("inter", 0)[0].operations["A2A"] == (28, 1)
    assert any("split evenly" in caveat for caveat in job.report()["caveats"])
