"""Launches over hosts that have network, UTS and mount namespaces of their own."""

import csv
import json
import signal

import pytest
from watching import Background, collectors, eventually, kill

from support.nodes import on_nodes

pytestmark = pytest.mark.slow

LARGE, SMALL = 2_000_000, 1000


def by_node(job, kind="user"):
    rows = csv.DictReader(job.cli("matrix", "--by", "node", "--kind", kind).splitlines())
    return {(row["source"], row["destination"]): int(row["bytes"]) for row in rows}


def bytes_on_the_wire(job):
    lines = (job.folder / "interfaces").read_text().splitlines()
    [counts] = [line.split(":")[1].split() for line in lines if "to-beta:" in line]
    return int(counts[0]) + int(counts[8])


@pytest.fixture(scope="module")
def blocks(run):
    options = ["--profile", "--interval", 0.05]
    return run("partners", args=[300], options=options, **on_nodes(alpha=2, beta=2))


def test_traffic_within_and_between_nodes_is_told_apart(blocks):
    across = 2 * LARGE + SMALL
    assert by_node(blocks) == {
        ("alpha", "alpha"): SMALL,
        ("alpha", "beta"): across,
        ("beta", "alpha"): across,
        ("beta", "beta"): SMALL,
    }
    # The kernel's count has the packets' headers and the launcher's talk as well.
    assert 2 * across < bytes_on_the_wire(blocks) < 2.3 * across


def test_settings_reach_remote_ranks_and_files_grow_with_nodes(blocks):
    names = {path.name for path in blocks.run_folder.glob("job-*/node-*")}
    assert names == {f"node-{n}.{end}" for n in ("alpha", "beta") for end in ("snap", "history")}
    calls = {routine["name"]: routine["calls"] for routine in blocks.report()["routines"]}
    assert calls["MPI_Sendrecv_replace"] == 8


def test_a_rankfile_lowers_the_bytes_between_nodes_as_predicted(run, blocks, openmpi):
    folder = run.new_folder()
    (blocks.folder / "hosts").write_text("alpha slots=2\nbeta slots=2\n")
    options = ["--hostfile", "hosts", "--cores", 1, "--format", "json", "-o", folder / "ranks"]
    predicted = json.loads(blocks.cli("place", *options))
    # By a relative name: Open MPI 5.0.7 refuses a path with a hyphen in it.
    flag = ["--rankfile", "ranks"]
    if openmpi.version >= (5,):
        flag = ["--map-by", "rankfile:file=ranks"]
    placed = run("partners", folder=folder, **on_nodes(*flag, alpha=2, beta=2))

    def between(job):
        cells = by_node(job, "user,internal,rma")
        return sum(size for (source, to), size in cells.items() if source != to)

    assert between(blocks) == predicted["before_bytes"] == 4 * LARGE + 2 * SMALL
    assert between(placed) == predicted["after_bytes"] == 4 * SMALL
    assert bytes_on_the_wire(placed) < LARGE / 2


def test_a_finished_job_needs_no_shared_file_system(run):
    folder = run.new_folder()
    (folder / "apart").touch()
    options = ["--profile", "--interval", 0.05]
    nodes = on_nodes(alpha=2, beta=2, gamma=2)
    job = run("partners", args=[300], options=options, folder=folder, **nodes)
    large = {(rank, (rank + 3) % 6): (LARGE, 1) for rank in range(6)}
    assert job.matrix("user") == large | {(rank, (rank + 1) % 6): (SMALL, 1) for rank in range(6)}
    assert job.matrix("internal") == {}
    report = job.report()
    assert (report["job"]["completed"], report["job"]["nodes"], report["caveats"]) == (True, 3, [])
    assert {one["name"]: one["calls"] for one in report["routines"]}["MPI_Sendrecv_replace"] == 12
    assert len(list(job.run_folder.glob("job-*/*.history"))) == 3


def test_each_nodes_collector_saves_a_killed_job(run):
    with Background(run, "ends", args=["wait"], **on_nodes(alpha=1, beta=1, gamma=1)) as running:
        running.reach(100)
        assert len(collectors(running.folder)) == 3
        kill(running.processes()[1:2], signal.SIGKILL)
        job = running.result()
    eventually(lambda: not collectors(job.folder), "the collectors' end")
    assert by_node(job) == {
        ("alpha", "beta"): 1000,
        ("beta", "gamma"): 2000,
        ("gamma", "alpha"): 3000,
    }


def test_the_trace_is_gathered_too(run):
    folder = run.new_folder()
    (folder / "apart").touch()
    job = run("partners", options=["--trace"], folder=folder, **on_nodes(alpha=1, beta=1))
    job.cli("export", "--format", "perfetto", "-o", "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event.get("name") == "MPI_Sendrecv_replace"]
    assert len({(event["pid"], event["tid"]) for event in calls}) == 2
