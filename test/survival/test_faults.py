"""Seeded faults. The job's result never changes, and what it leaves loads or names its fault."""

import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from watching import Background, collectors, eventually, kill, progress

import peerscope
from support.launch import MPIRUN, execute
from support.nodes import in_namespaces

OFTEN = ["--interval", 0.01]


def messages_sent(folder, ranks):
    job = peerscope.load(folder / "run")
    matrix = job.matrix("user", "messages")
    return [int(matrix[rank, (rank + 1) % ranks]) for rank in range(ranks)], job.caveats


def assert_succeeded(job):
    assert (job.status, job.stdout) == (0, "all data arrived\n"), job.stderr


def assert_exact(job):
    steps = progress(job.folder, 0).steps
    ring = {(rank, (rank + 1) % job.ranks): (1000 * steps, steps) for rank in range(job.ranks)}
    assert job.matrix("user") == ring


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_kill_at_a_random_moment(run, seed):
    dice = random.Random(seed)
    everything, churn = seed % 3 == 2, ["churn"] * (seed % 2)
    with Background(run, "ticker", 3, churn, options=OFTEN) as running:
        running.await_snapshot(lambda job: job.total().messages > 0 and job.recorded.all())
        running.reach(1)
        time.sleep(dice.uniform(0, 0.3))
        victims = running.processes()
        kill([*collectors(running.folder), *victims] if everything else [dice.choice(victims)])
        assert running.result().status == 128 + signal.SIGKILL
    sent, caveats = messages_sent(running.folder, 3)
    assert "did not finish" in caveats[0]
    if any("rearranging" in caveat for caveat in caveats):
        return
    for count, steps in zip(sent, running.steps(), strict=True):
        # A message counts before its step does.
        assert (0 if everything else steps) <= count <= steps + 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=lambda n: n.name)
@pytest.mark.slow
def test_the_job_outlives_a_dead_or_frozen_collector(run, number):
    with Background(run, "ticker", 2, options=OFTEN) as running:
        running.reach(20)
        [collector] = collectors(running.folder)
        kill([collector], number)
        try:
            job = running.finish()
        finally:
            if number == signal.SIGSTOP:
                kill([collector])
    assert_succeeded(job)
    assert_exact(job)
    assert job.report()["job"]["completed"]


def test_the_folder_is_removed_during_the_run(run):
    with Background(run, "ticker", 2, options=OFTEN) as running:
        running.await_snapshot(lambda job: job.history)

        def removed():
            shutil.rmtree(running.folder / "run", ignore_errors=True)
            return not (running.folder / "run").exists()

        running.until(removed, "the folder's removal")
        running.reach(max(running.steps()) + 20)
        job = running.finish()
    assert_succeeded(job)
    assert_exact(job)


def test_the_disk_fills_up_during_the_run(run):
    fill = (
        "mkdir run; mount -t tmpfs -o size=64k none run; "
        '"$@" & until [ -s "$(echo run/job-*/*.history)" ]; do sleep 0.05; done; '
        "cat /dev/zero >run/filler 2>/dev/null || true; sleep 0.3; touch stop; "
        "wait $!; rm run/filler; cp -r run kept; exit"
    )
    job = run("ticker", 2, options=OFTEN, wrapper=in_namespaces(["--mount"], fill))
    assert_succeeded(job)
    kept = peerscope.load(job.folder / "kept")
    steps = progress(job.folder, 0).steps
    if kept.launch.completed:
        assert kept.total().messages == 2 * steps
    else:
        assert "No space left on device" in job.stderr
        assert kept.total().messages <= 2 * steps
        assert kept.caveats


def test_a_file_size_limit_below_the_shared_memory_raises_no_signal(run):
    folder = run.new_folder()
    (folder / "stop").touch()
    limited = ["sh", "-c", 'ulimit -f 200; exec "$0"', *run.command("ticker")]
    job = run(limited, 2, folder=folder, mca={"btl": "self,tcp"}, env={"PMIX_MCA_gds": "hash"})
    assert_succeeded(job)
    assert_exact(job)


def test_two_jobs_start_at_once_in_one_folder(run):
    folder = run.new_folder()
    exports = execute([run.peerscope, "env", "-o", "run", "--interval", 0.05], folder).stdout
    [program] = run.command("ends")

    def launch(ranks, end):
        # Two mpiruns that start together race for one session folder.
        own = folder / end
        own.mkdir()
        if end == "finish":
            (own / "stop").touch()
        command = ["sh", "-c", f'{exports}\nexec "$@"', "sh", *MPIRUN, "-n", ranks, program, end]
        return execute(command, own, {"TMPDIR": own, "OMPI_MCA_odls_base_sigkill_timeout": 0})

    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(launch, (2, 3), ("finish", "abort")))
    assert [one.returncode for one in done] == [0, 7]
    eventually(lambda: not collectors(folder), "the collectors' end")
    jobs = [peerscope.load(folder / "run", job=number) for number in (1, 2)]
    found = {job.ranks: (job.launch.completed, job.total().bytes) for job in jobs}
    assert found == {2: (True, 3000), 3: (False, 6000)}


@pytest.mark.slow
def test_64_ranks_share_one_collector_and_three_files(run):
    with Background(run, "ends", 64, ["wait"], options=["--interval", 1], timeout=300) as running:
        running.reach(100)
        running.await_snapshot(lambda job: job.recorded.all())
        assert len(collectors(running.folder)) == 1
        kill(running.processes())
        job = running.result()
    eventually(lambda: not collectors(job.folder), "the collector's end")
    ring = {(rank, (rank + 1) % 64): (1000 * (rank + 1), 100) for rank in range(64)}
    assert job.traffic("user") == ring
    assert len(list(job.run_folder.glob("job-*/*"))) <= 3
