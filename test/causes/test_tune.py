"""`peerscope tune` on real jobs."""

import json
import re
import shlex
import signal
import subprocess
import time

import pytest

import peerscope
from peerscope.analyse.cures import cures_for
from support.launch import ENVIRONMENT, MPIRUN, execute
from support.patience import eventually

pytestmark = pytest.mark.slow

TCP = [*MPIRUN, "-n", 2, "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]


@pytest.fixture
def tune(run, tmp_path):
    def with_words(*words):
        done = execute(
            [run.peerscope, "tune", "-o", "t", "--format=json", *words], tmp_path, timeout=150
        )
        return done, json.loads(done.stdout) if done.stdout else None

    return with_words


@pytest.fixture(scope="module")
def chatty(run):
    return run.command("chatty")


def test_a_cure_is_found_and_its_command_can_be_typed(run, tune, chatty, tmp_path):
    done, found = tune("--", *TCP, *chatty)
    assert "will run several times" in done.stderr.splitlines()[0]
    assert found["best"]["seconds"] < found["baseline_seconds"]
    assert re.search(r"--mca btl self,(vader|sm),tcp", found["best"]["command"])
    assert execute(shlex.split(found["best"]["command"]), tmp_path).stdout == "done\n"
    assert (tmp_path / "t/01/stdout").read_text() == "done\n"


def test_a_healthy_job_runs_once(tune, planted):
    _, found = tune("--", *MPIRUN, "-n", 1, planted, "late_start", "cured")
    assert (found["trials"], "best" in found, len(found["baseline"]["runs"])) == ([], False, 1)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_job_that_writes_files_runs_again_only_with_leave(
    tune, chatty, tmp_path, tmp_path_factory, is_named
):
    result = tmp_path_factory.mktemp("elsewhere") / "result" if is_named else tmp_path / "result"
    done, _ = tune("--", *TCP, *chatty, "append", result if is_named else "result")
    assert (done.returncode, result.read_text()) == (2, "x")
    assert re.search(r"the job wrote '?[^ ]*result.*--yes", done.stderr)


def test_a_job_that_resumes_is_not_taken_for_cured(tune, chatty):
    _, found = tune("--yes", "--", *TCP, *chatty, "resume", "checkpoint")
    assert "best" not in found
    assert "did other work" in " ".join(found["notes"])


@pytest.mark.parametrize(("how", "why"), [("exit 3", "status 3"), ("exec sleep 100", "hung")])
def test_a_trial_that_fails_or_hangs_is_discarded(tune, chatty, how, why):
    picky = ["sh", "-c", f'[ "$OMPI_MCA_btl" = self,tcp ] || {how}; exec "$0"', *chatty]
    _, found = tune("--", *TCP, *picky)
    assert "best" not in found
    assert [why in one["discarded"] for one in found["trials"]] == [True]


def test_it_keeps_to_the_budget(tune):
    began = time.monotonic()
    done, found = tune("--budget", 1, "--", "sleep", 100)
    assert (done.returncode, found["trials"]) == (0, [])
    assert "budget ran out" in found["notes"][0]
    assert time.monotonic() - began < 50


def test_after_ctrl_c_it_reports_what_it_has(run, chatty, tmp_path, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    command = [run.peerscope, "tune", "-o", "t", "--format=json", "--", *map(str, [*TCP, *chatty])]
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        eventually((tmp_path / "t/04").exists, "the fourth run")
        process.send_signal(signal.SIGINT)
        found = json.loads(process.stdout.read())
    assert (process.returncode, "best" in found) == (130, False)
    assert found["trials"][0]["change"] == "shared memory"


def test_every_run_gets_the_standard_input(run, chatty, tmp_path):
    """The second resumes, which ends the search."""
    job = shlex.join(map(str, [*TCP, "sh", "-c", 'cat; exec "$0" resume checkpoint', *chatty]))
    execute(["sh", "-c", f"echo given | {run.peerscope} tune -o t --yes -- {job}"], tmp_path)
    assert (tmp_path / "t/02/stdout").read_text() == "given\ndone\n"


def titles(job, routine):
    found = cures_for(peerscope.load(job.run_folder))
    return {cure.change.title: cure.change for cure in found if cure.topic == routine}


@pytest.mark.parametrize(
    ("plain", "exacting", "routine", "risky"),
    [("sum", "ordered", "MPI_Allreduce", "ring"), ("bcast", "triples", "MPI_Bcast", "segments")],
)
def test_no_algorithm_is_tried_that_is_wrong_for_the_job(run, plain, exacting, routine, risky):
    linear = {"coll_tuned_use_dynamic_rules": 1, f"coll_tuned_{routine[4:].lower()}_algorithm": 1}
    allowed, careful = (
        titles(run("chatty", 3, [shape], mca=linear), routine) for shape in (plain, exacting)
    )
    assert any(risky in title for title in allowed)
    assert careful
    assert not any(risky in title for title in careful)
    assert {change.changes_rounding for change in allowed.values()} == {plain == "sum"}


def test_a_reduction_is_left_alone_without_leave_to_round(tune, chatty):
    _, found = tune("--", *MPIRUN, "-n", 2, *chatty, "sum")
    assert not any("Allreduce" in one["change"] for one in found["trials"])
    assert "--allow-rounding" in " ".join(found["notes"])
