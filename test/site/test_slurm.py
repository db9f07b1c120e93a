"""Site mode and run folders under a real Slurm."""

import json
import time

import pytest
from sites import eventually, ring_bytes, user_bytes

pytestmark = pytest.mark.slow


def reports(slurm, job):
    return [slurm.site.report_of(path) for path in slurm.site.find("--batch-id", job)]


def files(slurm, job):
    return [one.suffix for one in slurm.site.files() if one.name.startswith((f"{job}.", f"{job}+"))]


def start_waiting(slurm, *options, before=""):
    job = slurm.submit(f"{before}srun {slurm.site.ring} wait", *options)
    eventually(lambda: "sent" in slurm.output(job), "the job's messages")
    return job


@pytest.fixture(scope="module", autouse=True)
def overdue_job(slurm):
    """Slurm looks at time limits every 30 s, so this job starts first and is judged last."""
    job = start_waiting(slurm, "-N2", "-n2", "--time=1")
    slurm("scontrol", "update", f"job={job}", "EndTime=now+3")
    return job


def test_each_step_of_a_batch_job_is_one_file(slurm):
    ring = slurm.site.ring
    job = slurm.submit(f"srun {ring}; srun -N1 -n1 {ring}", "-N2", "-n3", "--account=chem")
    assert (slurm.wait(job), slurm.output(job)) == ({"COMPLETED"}, "sent\n" * 2)
    assert files(slurm, job) == [".run"] * 2
    found = reports(slurm, job)
    assert list(map(user_bytes, found)) == [ring_bytes(3), ring_bytes(1)]
    for step, one in enumerate(found):
        keys = "batch_id", "batch_step", "account", "partition", "completed"
        assert [one["job"][key] for key in keys] == [job, str(step), "chem", "batch", True]
    by_account = {one["name"]: one["jobs"] for one in slurm.site.report("--by=account")["groups"]}
    assert by_account["chem"] == 2


def test_a_suspension_is_no_part_of_the_run(slurm):
    job = start_waiting(slurm, "-N2", "-n2")
    began = time.monotonic()
    slurm("scontrol", "suspend", job)
    # Slurm asks politely first, and takes 2 s more to insist.
    time.sleep(5)
    slurm("scontrol", "resume", job)
    time.sleep(1)
    longest = time.monotonic() - began
    slurm("scancel", job)
    slurm.wait(job)
    (report,) = reports(slurm, job)
    breakdown = report["breakdown"]
    assert 2.5 < breakdown["job_stopped_seconds"] <= breakdown["uses"]["stopped"] + 1e-6 < longest
    assert report["run_seconds"] < breakdown["seconds"] - breakdown["job_stopped_seconds"]


def test_mpirun_within_a_batch_job_is_recorded_too(slurm, openmpi):
    # Its daemons shun the loopback, and two on one machine fight over its topology's address.
    mpirun = "OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rtc=^hwloc mpirun --bind-to none"
    job = slurm.submit(f"{mpirun} true && echo works && {mpirun} {slurm.site.ring}", "-N2", "-n3")
    slurm.wait(job)
    openmpi.need("works" in slurm.output(job), "an mpirun that runs in this cluster")
    assert (slurm.output(job), files(slurm, job)) == ("works\nsent\n", [".run"])
    [report] = reports(slurm, job)
    assert (report["job"]["nodes"], user_bytes(report)) == (2, ring_bytes(3))


def test_an_array_is_found_whole_or_by_its_tasks(slurm):
    script = f"srun -n $SLURM_ARRAY_TASK_ID {slurm.site.ring}"
    job = slurm.submit(script, "-n2", "--array=1-2")
    assert slurm.wait(job) == {"COMPLETED"}
    assert len(slurm.site.find("--batch-id", job)) == 2
    for task in (1, 2):
        assert [one["job"]["ranks"] for one in reports(slurm, f"{job}_{task}")] == [task]


def test_a_cancelled_job_leaves_a_file_for_each_node(slurm):
    job = start_waiting(slurm, "-N2", "-n3")
    # Slurm may kill the collectors before they can write again.
    eventually(lambda: len(files(slurm, job)) == 2, "the first snapshots")
    eventually(lambda: user_bytes(reports(slurm, job)[0]) == ring_bytes(3), "all the counts")
    slurm("scancel", job)
    assert slurm.wait(job) == {"CANCELLED"}
    [report] = reports(slurm, job)
    assert (report["job"]["completed"], user_bytes(report)) == (False, ring_bytes(3))
    assert files(slurm, job) == [".part"] * 2


@pytest.mark.parametrize("folder", ["", "aborted"], ids=["spool", "run folder"])
def test_an_abort_gets_its_nodes_counts_written_first(slurm, folder):
    run = f"{slurm.site.command} run -o {folder} -- " if folder else ""
    job = slurm.submit(f"{run}srun {slurm.site.ring} abort", "-N1", "-n3")
    assert slurm.wait(job) == {"FAILED"}
    [report] = [slurm.site.report_of(folder)] if folder else reports(slurm, job)
    assert user_bytes(report) == ring_bytes(3)
    assert report["diagnosis"][0]["evidence"].startswith("Rank 1 called MPI_Abort")


def test_a_requeued_job_is_recorded_each_time(slurm):
    site = slurm.site
    script = f"""srun {site.ring}
        eval "$({site.command} env -o run-$SLURM_JOB_ID)"
        srun {site.ring}
        [ -n "$SLURM_RESTART_COUNT" ] || {{ scontrol requeue $SLURM_JOB_ID; sleep 100; }}"""
    job = slurm.submit(script, "-n2", "--requeue")
    eventually(lambda: slurm("squeue", "-ho%r", "-j", job).stdout == "BeginTime\n", "the requeue")
    assert slurm.wait(job) == {"COMPLETED"}
    in_folder = [site.report_of(f"run-{job}", "--job", number) for number in (1, 2)]
    for found in (reports(slurm, job), in_folder):
        assert [(one["job"]["completed"], user_bytes(one)) for one in found] == [
            (True, ring_bytes(2))
        ] * 2
    other = slurm.submit(f"SLURM_RESTART_COUNT=1 {site.command} env -o run-{job}")
    assert (slurm.wait(other), "already holds a run" in slurm.output(other)) == ({"FAILED"}, True)


def test_srun_follows_a_placement(slurm):
    site = slurm.site
    script = f"""set -e
        {site.command} run -o cyclic -- srun -m cyclic {site.ring}
        scontrol show hostnames >hosts
        {site.command} place cyclic --hostfile hosts --launcher srun -o order --format json >plan
        export SLURM_HOSTFILE=order
        {site.command} run -o placed -- srun --distribution=arbitrary -n 4 {site.ring}
        {site.command} place placed --kind user --format json >after"""
    job = slurm.submit(script, "-N2", "-n4", "--ntasks-per-node=2")
    assert slurm.wait(job) == {"COMPLETED"}, slurm.output(job)
    # Of the ring's 1,000 to 4,000 bytes, the best cut takes those from ranks 0 and 2.
    assert json.loads((site.work / "after").read_text())["before_bytes"] == 1000 + 3000


def test_a_job_that_meets_its_time_limit_counts(slurm, overdue_job):
    assert slurm.wait(overdue_job) == {"TIMEOUT"}
    [report] = reports(slurm, overdue_job)
    assert (report["diagnosis"][0]["code"], user_bytes(report)) == ("incomplete", ring_bytes(2))
    assert files(slurm, overdue_job) == [".part"] * 2
    assert slurm.site.report()["total"]["unfinished_jobs"] >= 1
