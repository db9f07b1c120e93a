"""Whatever goes wrong for peerscope, the job carries on and one message names the cause.

These jobs start through `peerscope env`, so every message is the components' own.
"""

import os
from pathlib import Path

import pytest

from support.launch import MPIRUN, execute
from support.nodes import in_namespaces, on_nodes
from support.programs import unless_emulated

pytestmark = pytest.mark.slow

NO_SHARED_MEMORY = {"btl": "self,tcp"}


def troubled(run, ranks=3, **choices):
    """Runs a job, which must reach its end."""
    job = run("one_message", ranks=ranks, via="env", **choices)
    assert "finished" in job.stdout.splitlines()
    return job


def assert_said_once(job, *words):
    assert len(job.messages) == 1, job.stderr
    for word in words:
        assert word in job.messages[0]


def full(folder):
    """Words that run a job with `folder` on a file system that has no room left."""
    fill = f"cat /dev/zero >{folder}/filler 2>/dev/null || true"
    return in_namespaces(
        ["--mount"], f"mkdir -p {folder}; mount -t tmpfs -o size=4k x {folder}; {fill}"
    )


def test_with_monitoring_off_nothing_is_written_or_said(run):
    job = troubled(run, mca={"pml_monitoring_enable": 0}, prof=True)
    assert (job.stdout, job.stderr) == ("finished\n", "")
    assert job.launches == []
    assert list(job.folder.glob("*.prof")) == []


def test_run_says_why_a_job_recorded_nothing(run):
    job = run("one_message", mca={"pml_monitoring_enable": 0})
    assert_said_once(job, "pml_monitoring_enable")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("enable", "7"),
        ("enable", "-1"),
        ("enable", "banana"),
        ("enable_output", "-1"),
        ("enable_output", "files"),
    ],
)
def test_a_bad_parameter_is_named(run, name, value):
    job = troubled(run, mca={f"pml_monitoring_{name}": value})
    assert_said_once(job, f"pml_monitoring_{name}", value)
    assert len(job.stderr.splitlines()) == 1


def test_files_without_a_filename_are_named_as_the_fault(run):
    job = troubled(run, mca={"pml_monitoring_enable_output": 3})
    assert_said_once(job, "pml_monitoring_filename")
    assert job.traffic() == {(0, 2): (100, 1)}


def test_an_unwritable_prefix_is_named_and_the_run_folder_is_kept(run):
    job = troubled(run, prof=True, mca={"pml_monitoring_filename": "missing/out"})
    assert_said_once(job, "missing/out", "No such file or directory")
    assert job.traffic() == {(0, 2): (100, 1)}


def test_an_unwritable_run_folder_is_named_and_the_prof_files_are_kept(run):
    folder = run.new_folder()
    (folder / "file").touch()
    job = troubled(run, folder=folder, prof=True, mca={"pml_monitoring_run_folder": "file/run"})
    assert_said_once(job, "file/run", "Not a directory")
    assert job.prof()["E"] == {(0, 2): (100, 1)}


def test_a_read_only_run_folder_is_named(run):
    wrapper = in_namespaces(["--mount"], "mkdir locked; mount -t tmpfs -o ro x locked")
    job = troubled(run, wrapper=wrapper, mca={"pml_monitoring_run_folder": "locked"})
    assert_said_once(job, "locked", "Read-only file system")


def test_run_refuses_an_unwritable_folder_before_the_job_starts(run):
    folder = run.new_folder()
    (folder / "run").touch()
    job = run("one_message", folder=folder, check=False)
    assert (job.status != 0, job.stdout) == (True, "")
    assert_said_once(job, "run")


def test_a_failure_is_said_once_on_each_node(run):
    job = troubled(run, mca={"pml_monitoring_run_folder": "/dev/null/run"}, **on_nodes(a=2, b=2))
    assert len(job.messages) == 2, job.stderr


def test_a_full_disk_under_the_run_folder_is_named(run):
    job = troubled(run, wrapper=full("disk"), mca={"pml_monitoring_run_folder": "disk/run"})
    assert_said_once(job, "disk/run", "No space left on device")


def test_a_full_disk_under_the_prof_files_is_named(run):
    job = troubled(
        run, wrapper=full("disk"), prof=True, mca={"pml_monitoring_filename": "disk/out"}
    )
    assert_said_once(job, "disk/out", "No space left on device")
    assert job.traffic() == {(0, 2): (100, 1)}


def test_a_failure_at_one_rank_alone_is_said(run):
    folder = run.new_folder()
    (folder / "out.2.prof").mkdir()
    assert_said_once(troubled(run, folder=folder, prof=True), "out.2.prof", "Is a directory")


def test_full_shared_memory_costs_no_counts(run):
    job = troubled(run, wrapper=full("/dev/shm"), mca=NO_SHARED_MEMORY)
    assert job.traffic() == {(0, 2): (100, 1)}


@pytest.mark.parametrize(
    "limit",
    [pytest.param(0, marks=unless_emulated("qemu writes its /proc/self/stat to a file")), 100],
)
def test_a_file_size_limit_does_not_kill_the_job(run, limit):
    """A write past the limit raises SIGXFSZ. The collector, which has none, stores the counts."""
    job = troubled(run, args=[limit])
    assert_said_once(job, "File too large")
    assert job.report()["job"]["completed"]


def test_a_file_size_limit_on_prof_files_does_not_kill_the_job(run):
    job = troubled(run, args=[100], prof=True, mca={"pml_monitoring_run_folder": ""})
    assert_said_once(job, "out.", "File too large")


def test_a_job_that_changes_folder_writes_where_it_started(run):
    job = run("wanders", via="env", prof=True, mca={"pml_monitoring_run_folder": "run"})
    assert job.traffic() == {(0, 1): (100, 1)}


@pytest.mark.usefixtures("library")
def test_a_library_that_finds_another_version_refuses_to_load(run, openmpi):
    disguise = run.programs.library(run.programs.find("another_version"))
    job = run(["env", f"LD_PRELOAD={disguise}", *run.command("one_message")], via="env")
    assert job.stdout == "finished\n"
    assert_said_once(job, "3.1.6", ".".join(map(str, openmpi.version)))
    assert job.launches == []


@pytest.mark.usefixtures("library")
def test_a_library_for_another_open_mpi_refuses_to_load(run, openmpi):
    """PEERSCOPE_TEST_OTHER_OPENMPI is the prefix of an Open MPI of another series."""
    other = os.environ.get("PEERSCOPE_TEST_OTHER_OPENMPI")
    if not other:
        pytest.skip("PEERSCOPE_TEST_OTHER_OPENMPI names no second Open MPI")
    folder, tools = run.new_folder(), Path(other) / "bin"
    source = run.programs.find("one_message")
    assert execute([tools / "mpicc", source, "-o", "app"], folder).returncode == 0
    script = 'eval "$("$0" env -o run 2>/dev/null)"; exec "$@"'
    job = [tools / MPIRUN[0], *MPIRUN[1:], "-n", 2, "./app"]
    as_after_module_load = {"PATH": f"{tools}:{os.environ['PATH']}"}
    done = execute(["sh", "-ec", script, run.peerscope, *job], folder, as_after_module_load)
    assert (done.returncode, done.stdout) == (0, "finished\n"), done.stderr
    (message,) = done.stderr.splitlines()
    assert message.startswith("peerscope: ")
    assert ".".join(map(str, openmpi.version)) in message
    assert list(folder.glob("run/job-*")) == []
