"""What the library sends for the application, and the call that it is blamed on."""

import pytest

from support.claims import between
from support.collectives import FORMS, collective, routine_name
from support.scenario import Scenario
from support.sends import send
from support.traffic import Traffic, bucket

OVERLAPPED = ["Bcast", "Allreduce", "Allgather", "Alltoall", "Reduce", "Scan", "Barrier"]
OTHERS = [(a, b) for a in range(4) for b in range(4) if a != b]


def test_a_program_that_does_nothing_has_no_traffic(run):
    """So peerscope's own work is not counted either."""
    job = run(Scenario(3), prof=True)
    assert [tally for rank in job.launch.totals.values() for tally in rank.tallies] == []
    assert not any(job.prof().lines.values())
    assert job.report()["traffic"]["internal"] == {"bytes": 0, "messages": 0}


@pytest.fixture(scope="module")
def known_algorithms(run):
    s = Scenario(4)
    collective(s, s.world, "Bcast", count=100, root=2)
    collective(s, s.world, "Alltoall", count=10)
    collective(s, s.world, "Alltoallv", count=10)
    s.emit(range(4), "MPI_Allreduce(MPI_IN_PLACE, buffer(400000), 100000, MPI_INT, MPI_SUM, WORLD)")
    algorithms = {"bcast": 1, "alltoall": 1, "alltoallv": 1, "allreduce": 4}  # linear, and a ring
    mca = {f"coll_tuned_{name}_algorithm": number for name, number in algorithms.items()}
    return run(s, mca={"coll_tuned_use_dynamic_rules": 1, **mca})


def test_a_linear_broadcast_sends_the_data_to_each_rank(known_algorithms):
    sent = known_algorithms.traffic("internal", cause="MPI_Bcast")
    assert sent == between([(2, 0), (2, 1), (2, 3)], 1200)


def test_persistent_requests_inside_a_collective_are_internal(known_algorithms):
    """The linear Alltoall and Alltoallv are built on them."""
    job = known_algorithms
    assert job.traffic("user") == {}
    assert job.traffic("internal", cause="MPI_Alltoall") == between(OTHERS, 120)
    sent = job.traffic("internal", cause="MPI_Alltoallv")
    assert {pair: sent[pair].bytes for pair in OTHERS} == {
        (a, b): 120 * ((1 + a + 2 * b) % 5) for a, b in OTHERS
    }


def test_a_ring_allreduce_sends_each_quarter_six_times(known_algorithms):
    ring = [(rank, (rank + 1) % 4) for rank in range(4)]
    sent = known_algorithms.traffic("internal", cause="MPI_Allreduce")
    assert sent == between(ring, 600_000, 6)
    assert known_algorithms.launch.histogram("internal")[0, 1, bucket(100_000)] == 6
    assert known_algorithms.launch.histogram("user") == {}


def test_the_report_sets_what_was_sent_beside_what_was_asked_for(known_algorithms):
    causes = {row["cause"]: row for row in known_algorithms.report()["internal_by_cause"]}
    allreduce = causes["MPI_Allreduce"]
    assert (allreduce["bytes"], allreduce["messages"]) == (2_400_000, 24)
    (line,) = [
        x
        for x in known_algorithms.cli("report", "--full").splitlines()
        if "2.4 MB" in x and "Allr" in x and "tuned" not in x
    ]
    assert "1.6 MB" in line, "four ranks gave 400,000 bytes each"


def test_a_collective_inside_another_is_only_internal_traffic(run):
    """coll/basic's Allreduce calls Reduce and Bcast, and its Allgatherv calls Alltoallv."""
    s = Scenario(4)
    routines = ["Allreduce", "Allgatherv", "Reduce_scatter_block", "Reduce_scatter"]
    for routine in routines:
        collective(s, s.world, routine, count=5)
    job = run(s, mca={"coll": "basic,libnbc,self"})
    assert job.traffic("collective") == s.traffic("collective")
    assert set(job.launch.by_cause()) == {f"MPI_{routine}" for routine in routines}


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("args", [[], ["multiple"]], ids=["single", "multiple"])
def test_outstanding_collectives_keep_their_own_traffic(run, form, args):
    """Later rounds are sent from the progress engine, inside whatever call comes next."""
    s = Scenario(4)
    together = s.dup("together", s.world)
    for routine in OVERLAPPED:
        collective(s, s.dup(routine, s.world), routine, form, count=3000, times=2)
    collective(s, s.dup("Allgatherv", s.world), "Allgatherv", count=50)
    for routine in OVERLAPPED:
        collective(s, together, routine, form, count=3000, times=2, wait_later=True)
    send(s, together, (0, 1), 100_000, mode="Ssend")
    collective(s, together, "Allgatherv", count=50)
    s.dup("made meanwhile", together)
    job = run(s, args=args)

    assert job.traffic("user") == {(0, 1): (100_000, 1)}
    causes = {routine: routine_name(routine, form) for routine in OVERLAPPED}
    for routine, cause in {**causes, "Allgatherv": "MPI_Allgatherv"}.items():
        alone = job.traffic("internal", comm=routine, cause=cause)
        assert alone
        assert job.traffic("internal", comm="together", cause=cause) == alone, cause


def test_user_and_internal_add_up_to_what_the_built_in_monitor_sees(run, openmpi):
    """The built-in counts every send that is not persistent, though it mislabels some."""
    s = Scenario(4)
    part = s.comm("part", [3, 1, 0])
    for comm in (s.world, part):
        send(s, comm, (1, 0), 123)
        for routine in ("Bcast", "Allreduce", "Allgather", "Reduce", "Barrier", "Scan"):
            collective(s, comm, routine, count=2000)
            collective(s, comm, routine, "nonblocking", count=2000)
    theirs = run(s, via=None, prof=True, mca={"pml_monitoring_enable": 2})
    sent = Traffic()
    for file in theirs.folder.glob("out.*.prof"):
        for line in file.read_text().splitlines():
            if line[:2] in ("E\t", "I\t"):
                _, source, peer, size, _, messages = line.split()[:6]
                sent.add((int(source), int(peer)), int(size), int(messages))
    job = run(s)
    assert job.traffic("user") + job.traffic("internal") == sent


SET_UP = [
    "MPI_Comm_dup",
    "MPI_Comm_dup_with_info",
    "MPI_Comm_idup",
    "MPI_Comm_split",
    "MPI_Comm_split_type",
    "MPI_Comm_create",
    "MPI_Comm_create_group",
    "MPI_Intercomm_create",
    "MPI_Intercomm_merge",
    "MPI_Cart_create",
    "MPI_Cart_sub",
    "MPI_Graph_create",
    "MPI_Dist_graph_create",
    "MPI_Dist_graph_create_adjacent",
    "MPI_Win_create",
    "MPI_Win_allocate",
    "MPI_Win_allocate_shared",
    "MPI_Win_create_dynamic",
]


@pytest.fixture(scope="module")
def set_up(run):
    # The other component, topo/treematch, can hang in MPI_Dist_graph_create by itself.
    return run("set_up", ranks=4, mca={"topo": "basic"})


def test_set_up_is_internal_whatever_its_tag(set_up):
    """The program's one message has the tag that it gives to Comm_create_group and the like."""
    assert set_up.traffic("user") == {(0, 1): (10, 1)}
    assert set_up.traffic("collective") == {}
    assert set_up.traffic("rma") == {}


@pytest.mark.parametrize("routine", SET_UP)
def test_set_up_traffic_is_blamed_on_its_call(set_up, routine):
    """Each call is in a phase of its own."""
    assert set(set_up.launch.by_cause(phase=routine)) == {routine}


def test_what_a_callback_sends_inside_the_library_is_user_traffic(run):
    job = run("callbacks")
    assert job.traffic("user") == {(0, 1): (1 + 10 + 100 + 1000, 4)}
    assert job.traffic("collective") == {(0, 1): (1 + 10 + 100 + 1000, 4)}
    assert job.traffic("internal", cause="MPI_Bcast").total.bytes == 1111


@pytest.mark.parametrize("io", ["ompio", "romio"])
def test_mpi_io_traffic_is_internal(run, openmpi, io):
    name = next((c[3:] for c in openmpi.components if c.startswith(f"io/{io}")), io)
    openmpi.need_components(f"io/{name}")
    # ROMIO itself crashes in a nonblocking collective write.
    args = ["nonblocking"] if io == "ompio" else []
    job = run("files", ranks=4, args=args, mca={"io": name}, prof=True)
    assert job.traffic("user") == {}
    assert job.traffic("collective") == {}
    assert job.traffic("rma") == {}
    for routine in ("MPI_File_open", "MPI_File_write_all", "MPI_File_read_all"):
        assert set(job.launch.by_cause(phase=routine)) == {routine}
    # Blocks of all ranks interleave, so at least three ranks' data goes to an aggregator.
    assert job.launch.by_cause()["MPI_File_write_all"].bytes >= 3 * 4096 * 4
    others = {cause for cause in job.launch.by_cause() if not cause.startswith("MPI_File_")}
    assert others <= {"nonblocking MPI-IO"}
