"""Factors, waits and commands, for one program on 4 ranks whose hosts' clocks may differ."""

import csv
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from answers import assert_close, factors, longest_chain, phases_of, work_of

from support.nodes import in_namespaces

RANKS = 4
PHASES = ("equal", "uneven", "chain", "root first", "root last")
SOURCE = Path(__file__).with_name("programs") / "known_answers.c"


@pytest.fixture(scope="module")
def job(measure):
    return measure("known_answers", RANKS, options=["--verbose", "--peak-memory"], via="run")


@pytest.fixture(scope="module")
def report(job):
    return job.report()


@pytest.mark.parametrize("phase", PHASES)
def test_factors(job, report, phase):
    assert_close(phases_of(report)[phase], factors(job, phase))


def test_the_whole_run_is_the_sum_of_its_phases(job, report):
    whole = report["efficiency"]
    work = np.concatenate([work_of(job, phase) for phase in PHASES], axis=2)
    useful = work.sum(axis=2)
    assert whole["critical_path_seconds"] == pytest.approx(longest_chain(work), abs=0.05)
    assert_close(whole, {"load_balance": useful.mean() / useful.max()})
    assert "mpi" not in whole
    assert report["critical_path"][0]["rank"] == RANKS - 1


def check_waits(job, report):
    arrived = [job.shown(rank)["arrived"][0] / 1e9 for rank in range(RANKS)]
    found = {
        (wait["rank"], wait["on"]): wait["seconds"]
        for wait in report["waits"]
        if wait["routine"] == "MPI_Allreduce"
    }
    expected = {(rank, RANKS - 1): arrived[-1] - arrived[rank] for rank in range(RANKS - 1)}
    assert found == pytest.approx(expected, abs=0.03)


def test_the_early_ranks_wait_for_the_last(job, report):
    check_waits(job, report)
    seconds = [wait["seconds"] for wait in report["waits"]]
    assert seconds == sorted(seconds, reverse=True)
    (cause,) = [one for one in report["diagnosis"] if one["code"] == "sleeping"]
    assert RANKS - 1 in cause["ranks"]
    assert 0 not in cause["ranks"]


def test_waits_are_right_when_the_clocks_differ(measure, job):
    shift = 'exec unshare --time --monotonic $((OMPI_COMM_WORLD_RANK * 7 % 4 * 100)) "$0"'
    wrapper = in_namespaces(["--time"], "true")
    program = json.loads(job.cli("waits", "--format", "json"))["wait_sites"][0]["module"]
    shifted = measure(["sh", "-c", shift, program], RANKS, wrapper=wrapper, options=["--verbose"])
    assert re.search(r"rank 1: .* clock offset \+(299\.9|300\.0)", shifted.stderr)
    check_waits(shifted, shifted.report())


def test_calls_are_counted_by_family(report):
    counted = {name: calls for name, calls in report["call_families"].items() if calls}
    assert counted == {"send": RANKS - 1, "receive": RANKS - 1, "collective": 13 * RANKS}


def test_peak_memory_is_printed_and_stored(job, report):
    printed = dict(re.findall(r"rank (\d+): peak memory ([\d.]+) MB", job.stderr))
    stored = {str(one["rank"]): one["bytes"] / 1e6 for one in report["peak_memory"]}
    assert {rank: float(size) for rank, size in printed.items()} == pytest.approx(stored, abs=1)
    assert len(stored) == RANKS
    assert min(stored.values()) > 1


@pytest.mark.slow
def test_waits_names_the_call_site_and_draws_the_matrix(job):
    line = next(n for n, text in enumerate(SOURCE.read_text().split("\n"), 1) if "late" in text)
    text = job.cli("waits", "-o", "waits.png")
    assert re.search(rf"\n +0 +3 +MPI_Allreduce +\w+ \(known_answers.c:{line}\) ", text)
    assert re.search(r"\n +0 +\S +\S +\S +#\n", text)
    assert "\x1b" not in text
    assert (job.folder / "waits.png").read_bytes().startswith(b"\x89PNG")
    first = next(csv.DictReader(job.cli("waits", "--format", "csv").splitlines()))
    assert (first["rank"], first["on"], first["routine"]) == ("0", "3", "MPI_Allreduce")
    page = job.cli("report", "--format", "html").partition('id="wait-map"')[2]
    (panel,) = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["panels"]
    cells = zip(panel["values"]["seconds"], panel["rows"], panel["columns"], strict=True)
    assert max(cells)[1:] == (0, 3)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
@pytest.mark.slow
def test_a_terminal_gets_colour_unless_it_declines(job, no_color, coloured):
    reader, terminal = pty.openpty()
    command = [job.peerscope, "waits", "--rows", "1", job.run_folder]
    subprocess.run(command, stdout=terminal, env={**os.environ, "NO_COLOR": no_color}, check=True)
    os.write(terminal, b"end of output")
    shown = b""
    while b"end of output" not in shown:
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert (b"\x1b[" in shown) == coloured


def test_only_recorded_stretches_count_and_diff_shows_the_change(measure, job):
    stopped = measure("stopped", options=["--start-stopped"])
    worked = [stopped.shown(rank)["work"] for rank in range(2)]
    report = stopped.report()
    whole = report["efficiency"]
    assert whole["max_useful_seconds"] == pytest.approx(max(map(sum, worked)) / 1e9, abs=0.02)
    longest = sum(map(max, *worked)) / 1e9
    assert whole["critical_path_seconds"] == pytest.approx(longest, abs=0.02)
    shares = {one["rank"]: one["seconds"] for one in report["critical_path"]}
    assert shares == pytest.approx({rank: worked[rank][rank] / 1e9 for rank in (0, 1)}, abs=0.02)

    command = [job.peerscope, "diff", "--format", "json", job.run_folder, stopped.run_folder]
    changes = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    after = {one["name"]: one["after"]["factor"] for one in changes["efficiency"]["changes"]}
    assert after["load_balance"] == whole["load_balance"]


def test_waits_says_how_to_measure_them(run):
    plain = run("one_message")
    done = subprocess.run(
        [plain.peerscope, "waits", plain.run_folder], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "--critical-path" in done.stderr
