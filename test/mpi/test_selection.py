"""The same answers whichever components Open MPI is told to use, and however peerscope starts."""

import re
import subprocess

import pytest

from support.claims import assert_exact
from support.collectives import FORMS, INTRA, collective, routine_name
from support.launch import execute
from support.nodes import LINK, in_namespaces, on_nodes
from support.openmpi import CM
from support.scenario import Scenario
from support.sends import send
from support.windows import Window

pytestmark = pytest.mark.slow

ANY_UCX_DEVICE = {"pml_ucx_tls": "any", "pml_ucx_devices": "any"}
SELECTIONS = {
    "pml ob1": {"pml": "ob1"},
    "pml ucx": {"pml": "ucx", **ANY_UCX_DEVICE},
    "pml ob1,monitoring": {"pml": "ob1,monitoring"},
    "pml ^monitoring": {"pml": "^monitoring,ucx"},
    "btl tcp": {"btl": "self,tcp"},
    "coll basic": {"coll": "basic,libnbc,self"},
    "coll tuned,monitoring": {"coll": "tuned,basic,libnbc,self,monitoring"},
    "coll ^monitoring": {"coll": "^monitoring,tuned"},
    "coll adapt": {"coll_adapt_priority": 100},
    "coll han": {"coll_han_priority": 100},
    "coll sync": {"coll_sync_priority": 100, "coll_sync_barrier_before": 1},
    "osc sm,monitoring": {"osc": "sm,monitoring"},
    "osc ^monitoring": {"osc": "^monitoring,ucx"},
}


@pytest.fixture(scope="module")
def scenario():
    s = Scenario(4)
    part = s.comm("part", [3, 0, 2])
    send(s, part, (3, 2), 100)
    send(s, s.world, (1, 0), 50_000, mode="Send_init", times=2)
    for comm in (s.world, part):
        for routine in INTRA:
            # coll/han itself reads the arguments that it should ignore.
            collective(s, comm, routine, count=9, root=2, plain=True)
        for routine in ("Bcast", "Reduce"):
            collective(s, comm, routine, "nonblocking", count=9)
    window = Window(s, s.comm("pair", [1, 0]), "allocate_shared")
    window.access("Get_accumulate", 0, 1)
    window.free()
    return s


def assert_causes_are_the_programs_calls(job):
    collectives = {routine_name(routine, form) for routine in INTRA for form in FORMS}
    others = set(job.launch.by_cause()) - collectives
    assert others <= {"MPI_Comm_split", "MPI_Win_allocate_shared", "MPI_Win_free"}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_counts_do_not_depend_on_the_components(run, openmpi, scenario, selection):
    framework, components = selection.split()
    if "^" not in components:
        openmpi.need_components(f"{framework}/{components.split(',')[0]}")
    if selection == "coll sync" and openmpi.version >= (6,):
        pytest.skip("coll/sync of Open MPI 6 crashes by itself")
    job = run(scenario, mca=SELECTIONS[selection], prof=True)
    assert_exact(job, scenario)
    assert_causes_are_the_programs_calls(job)
    assert {record.name for record in job.prof().records} == {*scenario.comms, "MPI_COMM_SELF"}


def test_pml_cm_counts_alike(run, openmpi, scenario):
    openmpi.need_components("pml/cm", "mtl/ofi")
    job = run(scenario, mca=CM, prof=True, wrapper=in_namespaces(["--net"], LINK))
    assert_exact(job, scenario)
    assert_causes_are_the_programs_calls(job)


def test_the_report_says_when_shared_memory_collectives_hide_traffic(run, openmpi, scenario):
    openmpi.need_components("coll/sm")
    job = run(scenario, mca={"coll_sm_priority": 100}, prof=True)
    assert_exact(job, scenario)
    assert any(re.search(r"\bsm\b", caveat) for caveat in job.report()["caveats"])


def test_an_ordinary_job_has_no_caveat(run, scenario):
    assert run(scenario).report().get("caveats", []) == []


def test_env_monitors_as_run_does(run, scenario):
    job = run(scenario, via="env", prof=True)
    assert_exact(job, scenario)
    assert job.messages == []


@pytest.fixture(scope="module")
def two_nodes(run, scenario):
    """coll/han serves only communicators that span nodes."""
    mca = {"coll_han_priority": 100}
    return run(scenario, mca=mca, prof=True, **on_nodes(alpha=2, beta=2))


def test_hierarchical_collectives_are_counted_once(two_nodes, scenario):
    assert_exact(two_nodes, scenario)
    assert_causes_are_the_programs_calls(two_nodes)
    on_its_own = [t for _, t in two_nodes.launch.tallies("internal", cause="MPI_Allreduce")]
    assert any(tally.communicator.private for tally in on_its_own), "coll/han was not in use"
    assert {r.name for r in two_nodes.prof().records} == {*scenario.comms, "MPI_COMM_SELF"}


def test_each_rank_knows_its_node_and_each_node_has_one_file(two_nodes):
    nodes = [two_nodes.launch.totals[rank].facts["node"] for rank in range(4)]
    assert nodes == [["alpha"], ["alpha"], ["beta"], ["beta"]]
    files = sorted(file.name for file in two_nodes.launch.folder.glob("*.snap"))
    assert files == ["node-alpha.snap", "node-beta.snap"]
    assert two_nodes.report()["job"]["nodes"] == 2


def test_a_program_started_without_mpirun_is_counted(run):
    folder = run.new_folder()
    command = [run.peerscope, "run", "-o", "run", *run.options, "--", *run.command("one_message")]
    done = execute(command, folder)
    assert done.returncode == 0, done.stderr
    matrix = execute([run.peerscope, "matrix", "run"], folder).stdout
    assert matrix.splitlines()[1:] == ["0,0,100,1"]


def test_the_library_exports_only_what_mca_needs(library):
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert listing.split() == ["mca_hook_peerscope_component"]


def test_the_library_needs_no_cpp_runtime(library):
    assert "libstdc++" not in subprocess.check_output(["readelf", "-d", library], text=True)
    wanted = subprocess.check_output(["nm", "-Dj", "--undefined-only", library], text=True)
    assert re.findall(r"^(?:_Z|__gxx|__cxa_(?!finalize|atexit)).*", wanted, re.M) == []


@pytest.mark.parametrize("preference", ["basic", "^monitoring"])
def test_collectives_that_a_communicator_routes_past_us_get_a_caveat(run, preference):
    # coll/cuda itself crashes unless coll/basic is beneath it.
    report = run("preference", ranks=2, args=[preference], mca={"coll": "^cuda"}).report()
    causes = {row["cause"]: row["bytes"] for row in report["internal_by_cause"]}
    assert causes["MPI_Bcast"] == 200
    assert any("collective traffic is too low" in caveat for caveat in report["caveats"])
