"""Functions and last stacks, from snapshots whose times are chosen."""

import json
import zlib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_up import MadeUp, write_snapshots

import peerscope
import synthetic
from peerscope.errors import PeerscopeError
from synthetic_stacks import BLOCKED, CUT_OFF, OTHER_THREAD, At, last_snapshot

MAIN, SOLVE = At("main", file="/src/app.c", line=3), At("solve", file="/src/app.c", line=9)
MPI = "/usr/lib/libmpi.so.40"
ALLREDUCE, PROGRESS = At("PMPI_Allreduce", MPI), At("opal_progress", "/usr/lib/libopen-pal.so.40")
QUICK = settings(
    max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)

samples = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.lists(
            st.sampled_from([At(name, line=line) for name in "abcd" for line in (0, 1)]),
            min_size=1,
            max_size=6,
        ),
        st.integers(1, 100),
    ),
    min_size=1,
    max_size=20,
)


@QUICK
@given(samples)
def test_times_are_the_sums_of_the_samples_however_nodes_and_recursions_divide_them(cli, drawn):
    job = MadeUp(4, ["a", "a", "b", "b"]).timed(2000, [2000] * 4)
    own, whole, stacks = Counter(), Counter(), Counter()
    for rank, frames, seconds in drawn:
        job.sampled(rank, frames, seconds)
        own[frames[-1].function] += seconds / 4
        whole.update(dict.fromkeys((one.function for one in frames), seconds / 4))
        stacks[";".join(one.function for one in frames)] += seconds * 10**6
    found = peerscope.load(job.write(seconds=2000)).functions
    assert {one.name: one.seconds for one in found} == pytest.approx(whole)
    assert {one.name: one.self_seconds for one in found if one.self_seconds} == pytest.approx(own)
    lines = cli("export", "run", "--format", "folded").out.splitlines()
    assert {line.split()[0]: int(line.split()[1]) for line in lines} == stacks


def test_mpi_is_told_from_computing_by_the_outermost_routine(report):
    job = MadeUp(1).timed(10, [4])
    job.sampled(0, [MAIN, SOLVE], 3).sampled(0, [MAIN, At("MPI_Wtime", MPI), At("now", MPI)], 1)
    job.sampled(0, [MAIN, SOLVE, ALLREDUCE, PROGRESS], 2)
    job.sampled(
        0, [MAIN, SOLVE, At("ompi_allreduce_f", "/l/libmpi_mpifh.so.40"), ALLREDUCE, At("my_op")], 4
    )
    job.sampled(0, [MAIN, At("ompi_mpi_finalize", MPI)], 5)
    job.sampled(0, [At("start_thread", "/l/libc.so.6"), PROGRESS], 7, OTHER_THREAD)
    found = report(job.write())
    assert [(one["name"], one["self_seconds"]) for one in found["functions"]] == [
        ("solve", 3),
        ("MPI_Wtime", 1),
        ("main", 0),
    ]
    [wait] = found["mpi_callers"]
    assert (wait["routine"], wait["function"], wait["line"], wait["seconds"]) == (
        "MPI_Allreduce",
        "solve",
        9,
        6,
    )


def test_a_stretch_of_the_run_and_the_busiest_ranks_excess_are_named(cli, report):
    job = MadeUp(4).timed(20, [20, 10, 10, 10])
    job.sampled(0, [MAIN, At("read_mesh"), At("strtod", "/l/libc.so.6")], 10, parts=range(10))
    for rank in range(4):
        job.sampled(rank, [MAIN, SOLVE], 10, parts=range(10, 20))
    found = report(job.write(seconds=20))
    stretches = {
        one["name"]: (one.get("from_seconds"), one.get("to_seconds")) for one in found["functions"]
    }
    assert (stretches["strtod"], stretches["solve"]) == ((0, 10), (10, 20))
    [more] = found["busiest_ranks"]["functions"]
    assert (
        found["busiest_ranks"]["ranks"],
        more["function"],
        more["seconds"],
        more["others_seconds"],
    ) == ([0], "read_mesh", 10, 0)
    assert "0 s to 10.0 s" in cli("report", "run", "--full").out


def test_scale_names_the_function_that_does_not_scale(cli):
    for ranks in (1, 2, 4):
        job = MadeUp(ranks).timed(80 / ranks + 10, [80 / ranks + 10] * ranks)
        for rank in range(ranks):
            job.sampled(rank, [MAIN, SOLVE], 80 / ranks).sampled(rank, [MAIN, At("set_up")], 10)
        job.write(f"n{ranks}")
    found = cli("scale", "n1", "n2", "n4", "--format", "json").json["functions"]
    assert [(one["name"], one["scales"], one["excess_seconds"]) for one in found] == [
        ("set_up", False, 7.5),
        ("solve", True, 0),
    ]
    assert "set_up does not scale: on 4 ranks" in cli("scale", "n1", "n2", "n4").out


def test_a_functions_name_stays_text(cli):
    name = "</script><b>;\n\x1b[2J"
    MadeUp(1).timed(10, [10]).sampled(0, [At(name, f"/lib/{name}")], 10).write()
    assert "</script><b>" not in cli("report", "run", "--format", "html").out
    assert "\x1b" not in cli("report", "run", "--full").out
    assert cli("export", "run", "--format", "folded").out == "</script><b>:\\n\\x1b[2J 10000000\n"


def test_ten_thousand_hung_ranks_read_as_three_groups(cli):
    ranks = 10_000
    job = MadeUp(ranks, [f"cn{rank // 100}" for rank in range(ranks)])
    for rank in range(ranks):
        job.facts[rank] += ["ended=1", f"process={rank + 500}"]

    def threads(rank):
        helper = [At("start_thread", "/l/libc.so.6"), PROGRESS], BLOCKED | OTHER_THREAD
        if rank == 77:
            return [
                ([At("", "", flags=CUT_OFF), SOLVE, At("read", "/l/libc.so.6")], BLOCKED),
                helper,
            ]
        if rank % 1000 == 5:
            return [
                (
                    [
                        MAIN,
                        SOLVE._replace(line=rank),
                        *[At("exp", "/l/libm.so.6")] * (rank // 1000 % 2),
                    ],
                    0,
                )
            ]
        return [([MAIN, SOLVE, ALLREDUCE, *[PROGRESS] * (rank % 3)], 0), helper]

    last = [
        last_snapshot({r: threads(r) for r in range(n, n + 100)}, ranks)
        for n in range(0, ranks, 100)
    ]
    write_snapshots(
        [*(job.snapshot(rank, state=synthetic.RUNNING) for rank in range(ranks)), *last]
    )
    found = cli("postmortem", "run", "--format", "json").json
    assert [(len(one["ranks"]), one["state"], one["whole"]) for one in found["stacks"]] == [
        (1, "blocked", False),
        (10, "running", True),
        (9989, "mpi", True),
    ]
    assert found["stacks"][2]["frames"][1] == {
        "function": "solve",
        "module": "app",
        "file": "/src/app.c",
        "line": 9,
    }
    assert (found["ranks"][77]["node"], found["ranks"][77]["process"]) == ("cn0", 577)
    text = cli("postmortem", "run").out
    assert "Rank 77 (cn0, process 577), blocked:" in text
    assert len(text.splitlines()) < 60
    assert len(cli("postmortem", "run", "--full").out.splitlines()) > ranks


@QUICK
@given(st.lists(st.tuples(st.integers(48, 10**4), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_forged_snapshot_is_refused_or_read_without_a_traceback(cli, changes):
    job = MadeUp(2).timed(10, [5, 5]).sampled(0, [MAIN, SOLVE], 5).sampled(1, [MAIN, ALLREDUCE], 5)
    [stacks] = map(bytearray, job.stack_snapshots())
    for at, byte in changes:
        stacks[48 + at % (len(stacks) - 48)] = byte
    stacks[16:20] = zlib.crc32(stacks[20:]).to_bytes(4, "little")
    write_snapshots([job.snapshot(0), job.snapshot(1), stacks])
    try:
        peerscope.load("run")
    except PeerscopeError:
        return
    assert json.loads(cli("report", "run", "--format", "json").out)["job"]["ranks"] == 2
    assert cli("report", "run", "-o", Path("page.html")).status == 0
