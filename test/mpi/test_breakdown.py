"""Each rank's life by use, against the program's own clocks. The bounds allow a busy machine."""

import json
import os
import re
import subprocess

import pytest

import peerscope
from support.nodes import LINK, in_namespaces
from support.openmpi import CM

USE_OF = {
    "writes": "files",
    "system_calls": "kernel",
    "matching": "mpi",
    "constructors": "mpi",
    "probes": "mpi",
    "sleeps": "asleep",
    "input": "asleep",
}
SLACK = 0.12


def seconds(job, key, rank):
    return job.shown(rank)[key][0] / 1e9


@pytest.mark.parametrize("way", USE_OF)
def test_time_goes_to_its_use(run, way):
    job = run("spends", args=[way], mca={"pml": "ob1"})
    breakdown = job.report()["breakdown"]
    for rank, uses in ((one["rank"], one["uses"]) for one in breakdown["ranks"]):
        assert sum(uses.values()) == pytest.approx(breakdown["seconds"])
        assert uses[USE_OF[way]] == pytest.approx(seconds(job, "spent", rank), abs=SLACK)
        assert uses["computing"] == pytest.approx(seconds(job, "worked", rank), abs=SLACK)
    *_, last = breakdown["over_time"]
    assert last["shares"]["computing"] < 0.5


def test_a_send_that_does_not_poll_is_in_mpi(run, openmpi):
    openmpi.need_components("pml/cm", "mtl/ofi")
    job = run("spends", args=["late_receive"], mca=CM, wrapper=in_namespaces(["--net"], LINK))
    sender = job.report()["time"]["ranks"][0]
    assert sender["mpi_seconds"] == pytest.approx(seconds(job, "spent", 0), abs=SLACK)


@pytest.fixture(scope="module")
def late(run):
    return run("spends", args=["before_init"])


def test_the_life_begins_with_the_process(late):
    report = late.report()
    breakdown, hours = report["breakdown"], report["core_hours"]
    start_up = breakdown["uses"]["start_up"]
    assert start_up >= seconds(late, "spent", 1)
    rest = breakdown["seconds"] - start_up - breakdown["uses"]["shut_down"]
    assert report["run_seconds"] == pytest.approx(rest)
    assert 3600 * hours["total"] == pytest.approx(hours["cores"] * breakdown["seconds"])
    assert hours["shares"]["start_up"] == pytest.approx(start_up / breakdown["seconds"])
    assert peerscope.load(late.run_folder).breakdown.means == pytest.approx(breakdown["uses"])


def test_the_samplers_reads_are_not_the_applications(late):
    assert all(one["reads"] < 60 for one in late.report()["set_up"]["ranks"])


@pytest.mark.slow
def test_diff_and_scale_show_the_uses(run, late):
    prompt, ours = run("spends", ranks=1, args=["work"]), late.report()["breakdown"]["uses"]
    runs = json.loads(late.cli("scale", prompt.run_folder, "--format=json"))["runs"]
    assert runs[1]["uses"] == pytest.approx(ours)
    assert "starting up" in late.cli("scale", prompt.run_folder)
    before = run("spends", args=["work"]).run_folder
    command = [run.peerscope, "diff", before, late.run_folder, "--format=json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    changes = {one["name"]: one["after"]["seconds"] for one in found["breakdown"]["changes"]}
    assert changes["start_up"] == pytest.approx(ours["start_up"])


@pytest.mark.slow
def test_with_every_feature_on_shared_cores_there_is_one_share_in_mpi(run):
    command = ["taskset", "-c", max(os.sched_getaffinity(0)), *run.command("spends")]
    job = run(command, args=["matching"], options=["--all"], mca={"pml": "ob1"})
    report, text = job.report(), " ".join(job.cli("report", "--full").split())
    uses, time = report["breakdown"]["uses"], report["time"]
    assert uses["mpi"] < time["mpi_seconds"] < uses["mpi"] + uses["processor_wait"] + SLACK
    assert time["own_seconds"] < 2 * seconds(job, "spent", 0)
    share = round(100 * report["core_hours"]["shares"]["mpi"])
    assert re.findall(r"= in MPI (\d+)%", text) == [str(share)]
    # The trace is megabytes, and the program writes nothing.
    assert sum(one.stat().st_size for one in job.run_folder.rglob("*.trace")) > 1e6
    assert all(one["written_bytes"] < 1e5 for one in report["set_up"]["ranks"])


@pytest.mark.slow
def test_reading_the_clock_is_not_time_in_mpi(run):
    report = run("spends", args=["clocks"], options=["--profile"]).report()
    assert {one["name"]: one["calls"] for one in report["routines"]}["MPI_Wtime"] >= 10_000
    assert report["time"]["mpi_percent"] < 1
