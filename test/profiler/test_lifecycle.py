"""--timing, --checkpoint-files and --resume."""

import re
import time
from datetime import datetime
from pathlib import Path

import pytest
from profiles import SLACK, said

from support.launch import MPIRUN, execute
from support.programs import unless_emulated

LINE = re.compile(
    r"peerscope: (?P<clock>\S+ \S+) rank (?P<rank>\d+) (?P<event>\w+) at (?P<elapsed>-?[\d.]+) ms "
    r"since (?P<since>init|restart)(?:, took (?P<took>[\d.]+) ms)?(?:: (?P<file>.*))?"
)


def printed(stderr):
    return [found.groupdict() for found in LINE.finditer(stderr)]


def events(report, rank=0):
    return [one for one in report["lifecycle"] if one["rank"] == rank]


def middle(report, rank=0):
    return [(one["event"], one.get("file")) for one in events(report, rank)[1:-2]]


@pytest.fixture(scope="module")
def marked(script):
    steps = """clock init sleep 200 clock r0 restart sleep 100 restarted clock r1 sleep 300
        clock c0 checkpoint sleep 100 rank-1-sleeps 400 checkpointed clock c1 suspend 500"""
    return script("init " + steps, options=["--timing"])


@pytest.mark.parametrize("rank", [0, 1])
def test_marked_events_give_the_time_to_and_the_time_of(marked, rank):
    at = {key: values[0] / 1e9 for key, values in marked.shown(rank).items()}
    init, restart, checkpoint = events(marked.report(), rank)[:3]
    assert (init["event"], init["elapsed_seconds"]) == ("init", 0)
    assert (restart["event"], restart["since"]) == ("restart", "init")
    assert restart["elapsed_seconds"] == pytest.approx(at["r0"] - at["init"], abs=SLACK)
    assert 0.1 <= restart["seconds"] <= at["r1"] - at["r0"]
    assert (checkpoint["event"], checkpoint["since"]) == ("checkpoint", "restart")
    assert checkpoint["elapsed_seconds"] == pytest.approx(at["c0"] - at["r1"], abs=SLACK)
    assert 0.1 + 0.4 * rank <= checkpoint["seconds"] <= at["c1"] - at["c0"]


def test_the_report_names_the_slowest_rank(marked):
    (step,) = (one for one in marked.report()["lifecycle_steps"] if one["event"] == "checkpoint")
    assert (step["ranks"], step["slowest_rank"]) == (2, 1)
    assert step["seconds"] >= 0.5


def test_suspend_and_resume_are_seen_where_they_happen(marked):
    report = marked.report()
    assert [one["event"] for one in events(report, 0)[3:]] == ["finalize", "exit"]
    suspend, resume, *_ = rest = events(report, 1)[3:]
    assert [one["event"] for one in rest] == ["suspend", "resume", "finalize", "exit"]
    assert 0.5 - SLACK <= suspend["seconds"] <= marked.shown(1)["suspend"][0] / 1e9 + SLACK
    assert resume["elapsed_seconds"] == pytest.approx(
        suspend["elapsed_seconds"] + suspend["seconds"]
    )


def test_each_event_is_printed_as_it_is_stored(marked):
    lines = sorted(printed(marked.stderr), key=lambda line: int(line["rank"]))
    for line, event in zip(lines, marked.report()["lifecycle"], strict=True):
        assert (int(line["rank"]), line["event"]) == (event["rank"], event["event"])
        assert float(line["elapsed"]) / 1e3 == pytest.approx(event["elapsed_seconds"], abs=1e-5)
        assert float(line["took"] or 0) / 1e3 == pytest.approx(event.get("seconds", 0), abs=1e-5)
        clock = datetime.fromisoformat(line["clock"]).timestamp()
        assert clock == pytest.approx(event["time"], abs=0.002)
        assert 0 < time.time() - clock < 3600


def test_files_are_timed_through_libc_and_mpi_io(script, tmp_path):
    steps = """fwrite early.ckpt fread early.ckpt init fwrite a.ckpt fwrite other missing no.ckpt
        fread a.ckpt write dumps/b mpi-write c.ckpt mpi-read c.ckpt
        checkpoint fwrite inside.ckpt checkpointed"""
    folder = tmp_path
    (folder / "dumps").mkdir(parents=True)
    report = script(steps, options=["--checkpoint-files", "*.ckpt,dumps/*"], folder=folder).report()
    assert [(one["event"], one.get("file")) for one in events(report, 1)[:-2]] == [
        ("checkpoint", "early.ckpt"),
        ("restart", "early.ckpt"),
        ("init", None),
        ("checkpoint", "a.ckpt"),
        ("restart", "a.ckpt"),
        ("checkpoint", "dumps/b"),
        ("checkpoint", "c.ckpt"),
        ("restart", "c.ckpt"),
        ("checkpoint", None),
    ]
    assert all(e["seconds"] >= 0.05 for e in report["lifecycle"] if ".ckpt" in e.get("file", ""))
    assert (folder / "dumps" / "b").stat().st_mode & 0o700 == 0o600


@unless_emulated("qemu refuses a clone without SIGCHLD, so the collector is the rank's thread")
def test_a_killed_job_keeps_its_checkpoints(script):
    job = script("checkpoint checkpointed kill", ranks=1, options=["--timing"], check=False)
    assert [one["event"] for one in events(job.report())] == ["init", "checkpoint"]
    assert said(job.report(), "The time profile of rank 0 reaches up to the end")


@pytest.mark.parametrize(
    ("option", "ranks"), [("--timing", {0}), ("--timing-all-ranks", range(17))]
)
@pytest.mark.slow
def test_above_16_ranks_only_rank_0_prints_unless_asked(script, option, ranks):
    job = script("", ranks=17, options=[option], timeout=300)
    assert {int(line["rank"]) for line in printed(job.stderr)} == set(ranks)
    assert {one["rank"] for one in job.report()["lifecycle"]} == set(range(17))


def test_the_variable_alone_switches_timing_on(run, with_marks):
    job = run("script", args=["init"], flags=with_marks, ranks=1, env={"PEERSCOPE_TIMING": 1})
    assert [line["event"] for line in printed(job.stderr)] == ["init", "finalize", "exit"]


@pytest.mark.slow
def test_lammps_checkpoints_and_is_resumed_with_the_first_settings(run, openmpi):
    openmpi.need_debian_package("LAMMPS")
    folder = run.new_folder()
    melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    (folder / "first").write_text(re.sub(r"(?m)^run.*", "run 20\nwrite_restart melt.restart", melt))
    (folder / "second").write_text("read_restart melt.restart\nfix 1 all nve\nrun 20\n")
    job = run(["lmp", "-in", "first"], options=["--checkpoint-files", "*.restart"], folder=folder)
    second = [*MPIRUN, "-n", 2, "lmp", "-in", "second"]
    resumed = execute([job.peerscope, "run", "--resume", "run", "--", *second], folder)
    assert resumed.returncode == 0
    assert "recorded 2 ranks. See: peerscope report run --job 2" in resumed.stderr
    assert ("restart", "melt.restart") in [(e["event"], e["file"]) for e in printed(resumed.stderr)]

    assert middle(job.report("--job", 1)) == [("checkpoint", "melt.restart")]
    report = job.report("--job", 2)
    assert middle(report) == [("restart", "melt.restart")]
    assert events(report)[-1]["since"] == "restart"
    before, after = report["segments"]
    assert (before["job"], after["job"]) == (1, 2)
    assert 0 < before["after_checkpoint_seconds"] < before["seconds"]
    assert 0 < after["to_restart_seconds"] < after["seconds"]
    assert after["down_seconds"] > 0


def test_a_resume_that_fails_harms_no_run(marked):
    def resume(name):
        return execute([marked.peerscope, "run", "--resume", name, "--", "true"], marked.folder)

    assert resume("nowhere").returncode == 2
    assert "cannot resume nowhere" in resume("nowhere").stderr
    assert "nothing was recorded" in resume("run").stderr
    assert (marked.run_folder / "run.json").exists()
