"""A run survives its job, and the job does not notice."""

import resource
import signal
from pathlib import Path

import pytest
from watching import QUICK_END, Background, collectors, eventually, kill

from support.launch import execute

RING = {(0, 1): (1000, 100), (1, 2): (2000, 100), (2, 0): (3000, 100)}
NO_PROGRAM = {"pml_monitoring_collector": "/nonexistent"}


def assert_holds_the_ring(job):
    assert job.matrix("user", "--comm", "ring") == RING
    report = job.report()
    assert not report["job"]["completed"]
    assert [rank["completed"] for rank in report["ranks"]] == [False] * 3
    assert "ranks 0-2 did not finish. The counts run up to the moment" in report["caveats"][0]
    eventually(lambda: not collectors(job.folder), "the collector's end")


@pytest.fixture(scope="module")
def aborted(run):
    return run("ends", 3, ["abort"], env=QUICK_END, check=False)


def test_abort_keeps_its_status_and_the_counts(aborted):
    assert aborted.status == 7
    assert aborted.traffic("user") == RING
    assert_holds_the_ring(aborted)


@pytest.mark.parametrize(
    "words",
    [
        ["report"],
        ["report", "--format", "html"],
        ["plot", "-o", "map.svg"],
        ["diff", "run"],
        ["place", "--nodes", "3"],
        ["export", "--format", "prof", "-o", "exported.prof"],
        ["postmortem"],
        ["top"],
    ],
    ids=" ".join,
)
def test_every_command_reads_an_aborted_run_and_says_so(aborted, words):
    done = execute([aborted.peerscope, words[0], "run", *words[1:]], aborted.folder)
    assert done.returncode == 0, done.stderr
    assert "ranks 0-2" in done.stdout + done.stderr


def test_exit_without_finalize_needs_no_peerscope_run(run):
    job = run("ends", 3, ["exit"], env=QUICK_END, via="env", check=False)
    assert job.status == 3
    eventually(lambda: not collectors(job.folder), "the collector's end")
    assert_holds_the_ring(job)


def test_a_crash_keeps_its_status_and_its_core_dump(run):
    job = run(
        "ends",
        3,
        ["crash"],
        env=QUICK_END,
        check=False,
        wrapper=["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh"],
    )
    assert job.status == 128 + signal.SIGSEGV
    assert_holds_the_ring(job)
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if pattern == "core" and resource.getrlimit(resource.RLIMIT_CORE)[1] != 0:
        [core] = job.folder.glob("core*")
        core.unlink()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_to_every_process_loses_nothing(run, number):
    """As at a batch system's time limit."""
    with Background(run, "ends", 3, ["wait"]) as running:
        running.reach(100)
        [collector] = collectors(running.folder)
        kill([collector, *running.processes()], number)
        job = running.result()
    assert job.status == 128 + number
    assert_holds_the_ring(job)


def test_the_applications_handler_gets_the_signal(run):
    with Background(run, "ends", 3, ["handler"]) as running:
        running.reach(100)
        kill(running.processes()[:1], signal.SIGTERM)
        job = running.result()
    assert job.status == 42
    assert (job.folder / "handled").exists()
    assert_holds_the_ring(job)


@pytest.mark.parametrize("mca", [{}, NO_PROGRAM], ids=["process", "thread"])
@pytest.mark.slow
def test_sigkill_of_everything_leaves_the_last_snapshot(run, mca):
    with Background(run, "ends", 3, ["wait"], options=["--interval", 0.1], mca=mca) as running:
        running.await_snapshot(lambda job: job.total().messages == 300)
        running.reach(100)
        found = collectors(running.folder)
        assert len(found) == (0 if mca else 1)
        kill([*found, *running.processes()])
        job = running.result()
    assert job.matrix("user") == RING
    said = " ".join(job.report()["caveats"])
    assert (
        "traffic after the last snapshot is missing. Snapshots were taken every 0.1 s or sooner"
        in said
    )


def test_fork_system_and_wait_see_nothing_of_the_collector(run):
    job = run("children", 2, env=QUICK_END, check=False)
    try:
        assert job.status == 9, job.stderr
        # The forked child still lives: it neither keeps rank 0 alive nor adds to its counts.
        eventually(lambda: not collectors(job.folder), "the collector's end")
        assert job.traffic("user") == {(0, 1): (33, 2)}
    finally:
        (job.folder / "stop").touch()


def test_a_finished_job_leaves_nothing_behind(run):
    with Background(run, "ends", 3, ["wait"], options=["--interval", 0.05], via="env") as running:
        running.await_snapshot(lambda job: job.history and job.total().messages == 300)
        running.reach(100)
        for process in running.processes():
            maps = Path(f"/proc/{process}/maps").read_text()
            assert "/memfd:peerscope" in maps
            assert "/dev/shm/peerscope" not in maps
        job = running.finish()
        left = sorted(path.suffix for path in job.run_folder.glob("job-*/*"))
    assert (job.status, left) == (0, [".history", ".snap"])
    assert job.traffic("user") == RING
    assert job.report()["caveats"] == []
    eventually(lambda: not collectors(job.folder), "the collector's end")


def test_interval_0_starts_no_collector(run):
    with Background(run, "ends", 3, ["wait"], options=["--interval", 0]) as running:
        running.reach(100)
        assert not collectors(running.folder)
        assert running.finish().traffic("user") == RING


def test_a_bad_interval_is_refused_or_named(run, tmp_path):
    refused = execute([run.peerscope, "run", "--interval", "soon", "--", "true"], tmp_path)
    assert (refused.returncode, "'soon' is not a number of seconds" in refused.stderr) == (2, True)
    job = run("one_message", mca={"pml_monitoring_interval": "1,5"})
    assert 'pml_monitoring_interval is "1,5", and counts as 10' in job.messages[0]
