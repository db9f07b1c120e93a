"""Sampling harms neither the job nor its counts, and stores nothing but names."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from sources import OPTIMISED, by_name, needs_perf, seconds
from watching import Background, collectors, kill

from support.launch import execute
from support.nodes import BETWEEN_CONTAINERS, in_container

FAILED = "The program that samples stacks failed"


def sampler_of(job):
    [collector] = collectors(job.folder)
    return int(Path(f"/proc/{collector}/task/{collector}/children").read_text())


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGSTOP])
def test_a_sampler_that_dies_or_hangs_costs_no_count(run, number):
    with Background(run, run.command("known", OPTIMISED), 2, ["until-stopped"]) as background:
        background.reach(3)
        sampler = sampler_of(background)
        kill([sampler], number)
        kill([sampler], signal.SIGKILL if number == signal.SIGSEGV else signal.SIGSTOP)
        assert background.so_far.report()["job"]["ranks"] == 2
        job = background.finish()
    report = job.report()
    assert (job.status, report["job"]["completed"], report["traffic"]["user"]["bytes"]) == (
        0,
        True,
        11,
    )
    assert [FAILED in one for one in report["caveats"]] == [True]
    background.until(lambda: not Path(f"/proc/{sampler}/exe").exists(), "the sampler's end")


@needs_perf
@pytest.mark.parametrize(("how", "caveat"), [("fail", "yama.ptrace_scope"), ("kill", FAILED)])
def test_where_memory_may_not_be_read_a_caveat_says_so(run, refusing, how, caveat):
    report = run("known", 1, ["naps"], flags=OPTIMISED, wrapper=[refusing, "memory", how]).report()
    assert report["job"]["completed"]
    assert [caveat in one for one in report["caveats"]] == [True]
    if how == "fail":
        assert by_name(report)["warm"]["self_seconds"] == seconds(0.6)


def test_doctor_names_the_setting(run, refusing, tmp_path):
    said = execute([refusing, "perf", "fail", run.peerscope, "doctor"], tmp_path)
    assert said.returncode == 0
    assert re.search(r"(?m)^note .*kernel\.perf_event_paranoid", said.stdout)


@needs_perf
def test_no_byte_of_a_stack_is_stored(run):
    job = run("known", 1, ["secret"], flags=OPTIMISED, options=["--interval", 0.05])
    stored = b"".join(path.read_bytes() for path in job.run_folder.rglob("node-*"))
    assert b"keep_secret" in stored
    assert b"IBM:111" not in stored


@pytest.mark.parametrize("when", ["early", "late"])
def test_a_rank_that_is_not_dumpable_is_not_sampled(run, when):
    report = run("known", 1, [f"closed-{when}"], flags=OPTIMISED).report()
    assert "keep_secret" not in str(report)
    assert any("not dumpable" in one for one in report["caveats"])


def test_the_parameter_turns_it_off(run):
    off = {"pml_monitoring_stacks": 0}
    with Background(
        run, run.command("known", OPTIMISED), 2, ["until-stopped"], mca=off
    ) as background:
        background.reach(3)
        [collector] = collectors(background.folder)
        assert Path(f"/proc/{collector}/task/{collector}/children").read_text() == ""
        job = background.finish()
    report = job.report()
    assert ("functions" in report, "breakdown" in report, report["caveats"]) == (False, True, [])
    assert (
        "has no stacks"
        in execute([run.peerscope, "export", "run", "--format=folded"], job.folder).stderr
    )


@needs_perf
def test_no_rank_has_an_event_or_a_tracer_and_a_debugger_can_attach(run):
    with Background(run, run.command("known", OPTIMISED), 2, ["until-stopped"]) as background:
        background.reach(5)
        rank = background.processes()[0]
        files = [str(one.readlink()) for one in Path(f"/proc/{rank}/task/{rank}/fd").iterdir()]
        assert not any("perf_event" in one for one in files)
        assert "TracerPid:\t0\n" in Path(f"/proc/{rank}/status").read_text()
        traced = subprocess.run(
            ["timeout", "0.5", "strace", "-e", "none", "-p", str(rank)],
            capture_output=True,
            text=True,
        )
        assert ("attached" in traced.stderr, "--- SIG" in traced.stderr) == (True, False)
        assert by_name(background.finish().report())["warm"]["self_seconds"] > 0.1


@needs_perf
@pytest.mark.parametrize("kilobytes", [64, 0])
def test_little_locked_memory_is_shared_in_turn_or_named(run, kilobytes):
    limit = ["prlimit", f"--memlock={kilobytes * 1024}"]
    report = run("known", 3, ["repeat", 20], flags=OPTIMISED, wrapper=limit).report()
    if kilobytes:
        assert by_name(report)["hot"]["self_seconds"] == pytest.approx(1.2, rel=0.4)
    else:
        assert ["ulimit -l" in one for one in report["caveats"]] == [True]


@needs_perf
def test_a_collector_in_a_container_samples_its_ranks(run):
    command = [*in_container(), *run.command("known", OPTIMISED)]
    report = run(command, 2, ["repeat", 8], mca=BETWEEN_CONTAINERS).report()
    assert (by_name(report)["hot"]["self_seconds"], report["sampling"]["ranks"]) == (
        seconds(0.48),
        2,
    )
