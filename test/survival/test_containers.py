"""Each rank has a PID namespace of its own, in which all have the same process number."""

import os

import pytest
from watching import Background

from peerscope.launch import collector
from support.nodes import BETWEEN_CONTAINERS, in_container

SHAPES = {
    "under a shell": {},
    "process 1": {"first": True},
    "the host's /proc": {"own_proc": False},
}
SENT = {(0, 1): (11, 1), (1, 0): (22, 1)}


@pytest.fixture(params=SHAPES)
def start(request, run):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("this needs the processors 0 and 1")
    command = [*in_container(**SHAPES[request.param]), *run.command("contained")]
    return lambda *args: Background(run, command, 2, args, env=BETWEEN_CONTAINERS)


def has_seen_it_all(job):
    """With the default interval, only the snapshots of a collector in a container come so soon."""
    course = job.timing and job.timing.course
    return (
        job.total().bytes == 33 and course and (course.resident[course.rank == 1] > 2e8).sum() > 3
    )


def assert_own_figures(job):
    first, second = job.report()["set_up"]["ranks"]
    assert first["peak_resident_bytes"] < 1e8 < 2e8 < second["peak_resident_bytes"]
    assert (first["processors"], second["processors"]) == ("0", "1")


def test_each_rank_has_its_own_figures(start):
    with start() as running:
        loaded = running.await_snapshot(has_seen_it_all)
        assert loaded.timing.course.resident[loaded.timing.course.rank == 0].max() < 1e8
        job = running.finish()
    assert job.status == 0, job.stderr
    assert job.matrix() == SENT
    assert_own_figures(job)
    assert (job.report()["job"]["nodes"], job.report()["caveats"]) == (1, [])
    assert [path.suffix for path in job.run_folder.glob("job-*/*")] == [".snap"]


def test_a_killed_job_keeps_its_last_snapshots(start):
    with start("killed") as running:
        assert running.await_snapshot(has_seen_it_all).launch.seconds < 10
        job = running.finish()
    assert job.status != 0
    assert job.matrix() == SENT
    assert_own_figures(job)
    assert "did not finish" in job.report()["caveats"][0]


def test_a_reader_outside_gets_a_fresh_snapshot_from_each(start):
    def times():
        return [path.stat().st_mtime_ns for path in sorted(running.folder.glob("run/*/*.live"))]

    with start() as running:
        running.await_snapshot(has_seen_it_all)
        before = times()
        collector.refresh(running.folder / "run")
        assert [now > then for now, then in zip(times(), before, strict=True)] == [True, True]
        running.finish()
