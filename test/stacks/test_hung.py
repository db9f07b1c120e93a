"""The stacks of jobs that hang or are killed."""

import json
import signal
import socket
import sys

import pytest
from sources import OPTIMISED, PROGRAMS, line_of, needs_perf
from watching import Background, kill

pytestmark = needs_perf


def postmortem(job):
    return json.loads(job.cli("postmortem", "--format=json"))


def inner(group, count):
    return [(one["function"], one.get("line")) for one in group["frames"][:count]]


@pytest.mark.parametrize("is_killed", [False, True])
def test_ranks_that_do_the_same_are_one_group_and_the_odd_ones_come_first(run, is_killed):
    with Background(run, run.command("known", OPTIMISED), 6, ["hang"]) as job:
        job.reach(1)
        processes = job.processes()
        expected = [[1], [2], [0, 3, 4, 5]]
        job.until(lambda: "holds up" in job.so_far.cli("postmortem"), "the hang")
        job.until(
            lambda: [g["ranks"] for g in postmortem(job.so_far)["stacks"]] == expected, "the stacks"
        )
        if is_killed:
            kill(processes, signal.SIGKILL)
            job.result()
        found, text = postmortem(job.so_far), job.so_far.cli("postmortem")
        top = job.so_far.cli("top", "--once")
    looping, reading, waiting = found["stacks"]
    loop = line_of("known.c", "the loop")
    assert (looping["ranks"], inner(looping, 1)) == ([1], [("loop_for_ever", loop)])
    assert (looping["state"], looping["whole"], looping["frames"][-1]["function"]) == (
        "running",
        True,
        "main",
    )
    assert (reading["state"], inner(reading, 2)[1]) == (
        "blocked",
        ("read_input", line_of("known.c", "the read")),
    )
    assert inner(waiting, 2) == [
        ("MPI_Recv", None),
        ("wait_for", line_of("known.c", "the receive")),
    ]
    assert [(one["node"], one["process"]) for one in found["ranks"]] == [
        (socket.gethostname(), p) for p in processes
    ]
    assert f"Rank 1 was running in loop_for_ever (known.c:{loop}), and holds up" in text
    assert all(f" {process}  " in text for process in processes)
    assert f"loop_for_ever (known.c:{loop})" in top


@pytest.mark.parametrize("has_perf", [True, False])
def test_a_loop_in_python_has_its_line(run, libmpi, refusing, has_perf):
    command = [sys.executable, PROGRAMS / "script.py", libmpi, "hang"]
    wrapper = [] if has_perf else [refusing, "perf", "fail"]
    with Background(run, command, 2, wrapper=wrapper) as job:
        job.reach(1)

        def lines():
            groups = postmortem(job.so_far)["stacks"]
            return [
                [f["line"] for f in g["frames"] if ".py" in f.get("file", "")][:1] for g in groups
            ]

        expected = [[line_of("script.py", one)] for one in ("adds", "meets")]
        job.until(lambda: lines() == expected, "both lines")
