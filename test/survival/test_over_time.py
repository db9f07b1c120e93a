"""Traffic over time, and the bound on its storage."""

import signal

import pytest
from watching import Background, kill

import peerscope
from support.launch import execute

pytestmark = pytest.mark.slow

FIRST, SECOND = {(0, 1): (1000, 1)}, {(1, 0): (50, 1)}


def sent_at_last_moments(size, count):
    def holds(job):
        last = job.history[0].sent[-count:, 0, 0].tolist() if job.history else []
        return last == [size] * count

    return holds


@pytest.fixture(scope="module")
def staged(run):
    """A job that is killed after its second stage, and a time between the stages."""
    with Background(run, "stages", 2, options=["--interval", 0.1]) as running:
        running.reach(1)
        early = running.await_snapshot(sent_at_last_moments(1000, 5))
        (running.folder / "next").touch()
        running.reach(2)
        running.await_snapshot(sent_at_last_moments(1050, 2))
        kill(running.processes(), signal.SIGTERM)
        return running.result(), early.history[0].seconds[-3]


def test_a_window_holds_only_its_own_traffic(staged):
    job, between = staged
    assert job.matrix("user", "--to", between) == FIRST
    assert job.matrix("user", "--from", between) == SECOND
    assert job.matrix("user", "--from", 0, "--to", 1e6) == FIRST | SECOND
    parts = [job.matrix("collective", flag, between) for flag in ("--to", "--from")]
    assert parts == [{(0, 1): (0, 1), (1, 0): (0, 1)}] * 2


def test_the_timeline_adds_up_to_the_totals(staged):
    job, between = staged
    report = job.report()
    user = [(one["to_seconds"] <= between, one["traffic"]["user"]) for one in report["over_time"]]
    assert [(early, one["bytes"]) for early, one in user if one["bytes"]] == [
        (True, 1000),
        (False, 50),
    ]
    internal = sum(one["traffic"]["internal"]["messages"] for one in report["over_time"])
    assert internal == report["traffic"]["internal"]["messages"]
    assert "peaks at" in job.cli("report", "--full")
    assert 'class="chart"' in job.cli("report", "--format", "html")


def test_the_phases_of_a_killed_job_survive_and_count_once(staged):
    job, _ = staged
    assert job.matrix("user", "--phase", "first") == FIRST


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--from", 2, "--to", 1], "less than"),
        (["--from", 1e6], "both ends are nearest"),
        (["--from", 0, "--phase", "first"], "cannot be combined"),
        (["--from", "nan"], "invalid"),
    ],
)
def test_an_impossible_window_is_refused(staged, words, cause):
    job, _ = staged
    done = execute([job.peerscope, "matrix", "run", *words], job.folder)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


def test_a_stale_live_file_does_not_count_a_phase_twice(run):
    with Background(run, "stages", 2, options=["--interval", 0.05]) as running:
        running.await_snapshot(lambda job: job.phases and job.total(phase="first").bytes)
        [live] = running.folder.glob("run/job-*/*.live")
        stale = live.read_bytes()
        (running.folder / "next").touch()
        job = running.finish()
    live.write_bytes(stale)
    assert job.matrix("user", "--phase", "first") == FIRST
    assert job.matrix("user") == FIRST | SECOND


def test_hundreds_of_intervals_leave_at_most_64_moments(run):
    with Background(run, "ticker", 2, options=["--interval", 0.01]) as running:
        running.await_snapshot(lambda job: job.launch.seconds > 3)
        job = running.finish()
    [moments] = peerscope.load(job.run_folder).history
    assert 8 <= len(moments) <= 64
    # They still span the whole job.
    assert moments.seconds[0] < moments.seconds[-1] / 4
    assert moments.seconds[-1] > 2
    [history] = job.run_folder.glob("job-*/*.history")
    assert history.stat().st_size < 64 * 2 * 1000
