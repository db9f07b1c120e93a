"""The report's first screen, and its agreement with the rest."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import MadeUp
from made_up_large import all_waiting_for

import peerscope
from peerscope.model import SENT_KINDS
from peerscope.model.by_rank import ByRank
from peerscope.model.critical_path import CallPlace, Delay
from peerscope.model.profile import LifecycleEvent
from peerscope.model.progress import History
from peerscope.model.set_up import Allocation, Node, SetUp
from peerscope.render.report import as_full_text, as_text
from peerscope.render.sections import SECTIONS
from synthetic import INTERNAL, USAGE, times

DATA = Path(__file__).with_name("data") / "diagnosis"
STORED = {path.name.partition(".")[0]: path for path in sorted(DATA.iterdir())}


def sections_in(text):
    return {part.partition("\n")[0]: part.splitlines()[1:] for part in text.split("\n\n")}


def words(lines):
    return " ".join(" ".join(lines).split())


@pytest.mark.parametrize("cause", STORED)
def test_one_screen_has_the_job_the_bar_the_diagnosis_and_its_evidence(cli, cause):
    text = cli("report", STORED[cause]).out
    shown = sections_in(text)
    assert len(text.splitlines()) <= 50
    assert list(shown)[:3] == ["Job", "Where the core-hours went", "Diagnosis"]
    if cause != "healthy":
        assert re.search(r"Evidence: ([^,.]+)", words(shown["Diagnosis"]))[1] in shown


def test_a_crashed_jobs_last_calls_name_the_rank_that_has_none(cli):
    _, waiting, note = sections_in(cli("report", DATA / "incomplete.crash.1").out)["Last calls"]
    assert waiting.split()[:3] == ["0", "in", "MPI_Allreduce"]
    assert note == "  No call was recorded for rank 1."


def test_growing_memory_shows_as_a_rising_curve(cli):
    lines = sections_in(cli("report", STORED["memory-growth"]).out)["Memory over time"]
    firsts = [line.index("*") for line in lines[:4]]
    assert firsts == sorted(set(firsts), reverse=True)


def test_full_text_has_every_table_of_the_page(cli):
    run = STORED["imbalance"]
    page = cli("report", run, "--format", "html").out
    parts = re.findall(r"<h[23]>([^<]*)</h[23]>(.*?)(?=<h[23]>|$)", page, re.DOTALL)
    with_tables = {html.unescape(title) for title, body in parts if "<table>" in body}
    assert {"Message sizes", "Set-up by rank"} <= with_tables
    assert with_tables <= set(sections_in(cli("report", run, "--full").out))


@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(st.lists(st.integers(1, 600), max_size=40))
def test_any_number_of_caveats_fits_and_those_left_out_are_counted(lengths):
    caveats = [f"Caveat{n}" + " word" * length for n, length in enumerate(lengths)]
    text = as_text(replace(peerscope.load(STORED["hang"]), caveats=caveats), SECTIONS)
    assert len(text.splitlines()) <= 50
    left_out = re.search(r"- \.\.\. and (\d+) more", text)
    assert len(re.findall(r"Caveat\d", text)) + int(left_out[1] if left_out else 0) == len(caveats)


def test_the_core_hours_add_up_by_use(cli, report):
    job = MadeUp(4).timed(3600, [3600, 1800, 1800], queued=0)
    job.sections[3, None] = MadeUp(1).timed(1800, [1800], queued=900).sections[0, None]
    spent = report(job.write(seconds=3601))["core_hours"]
    assert (spent["cores"], spent["total"]) == (4, 4.0)
    hours = {"computing": 2.25, "mpi": 1, "processor_wait": 0.25, "finished": 0.5}
    expected = {"mpi_io": 0, "unused": 0} | {use: one / 4 for use, one in hours.items()}
    assert spent["shares"] == pytest.approx(expected)
    bar, *rest = sections_in(cli("report", "run").out)["Where the core-hours went"]
    assert bar == "  [" + "#" * 54 + "=" * 24 + "~" * 6 + "." * 12 + "]"
    assert "4 core-hours: 4 cores for 60.0 min." in words(rest)


def test_the_table_of_times_agrees_with_the_bar(cli):
    """Each rank is outside MPI for 30 s of 100, and has no processor for a fifth of the time."""
    job = MadeUp(2).timed(100, [30, 30], queued=20)
    shown = sections_in(cli("report", job.write(seconds=101), "--full").out)
    shares = dict(re.findall(r"  (\w[\w ]*?) +(\d+)\.0%", "\n".join(shown["Time"])))
    assert shares == {
        "elapsed": "100",
        "MPI": "56",
        "compute": "24",
        "waiting for a processor": "20",
    }
    legend = "# computing 24% = in MPI 56% ~ waiting for a processor 20%"
    assert legend in words(shown["Where the core-hours went"])


def test_delays_that_cost_next_to_nothing_are_not_listed(tmp_path, monkeypatch):
    """The run lasts 2 s."""
    monkeypatch.chdir(tmp_path)
    job, place = all_waiting_for(0, 3), CallPlace("MPI_Barrier")

    def listed(*seconds):
        delays = [Delay(0, place, place, one, (1, 2)) for one in seconds]
        changed = replace(job, critical_path=replace(job.critical_path, delays=delays))
        return words(sections_in(as_full_text(changed, SECTIONS))["Where the waiting begins"])

    assert re.findall("Rank 0 made ranks 1-2 wait for (.*?) in all", listed(1, 0.009)) == ["1.00 s"]
    assert listed(0.009).endswith("No piece of code causes as much as 0.5% of the run.")


def test_a_histogram_is_never_folded(cli):
    """Its last rows are the large messages."""
    run = MadeUp(2).add(0, 1, 1).add(0, 1, 2**30).write()
    assert "1 GiB to under 2 GiB" in cli("report", run, "--full").out
    assert 'class="folded"' not in cli("report", run, "--format", "html").out


def test_no_rank_ever_has_more_memory_than_at_its_peak(report):
    """It has 100 MB throughout, and the kernel's high-water mark lags behind."""
    job, sections = MadeUp(1), times(10, 1)
    sections[USAGE] = (
        sections[USAGE][:64] + (99_000_000).to_bytes(8, "little") + sections[USAGE][72:]
    )
    job.sections[0, None] = list(sections.items())
    assert report(job.write())["set_up"]["ranks"][0]["peak_resident_bytes"] == 100_000_000


def test_cores_are_those_of_the_allocation_and_shared_ones_count_once(tmp_path):
    job = peerscope.load(MadeUp(4).timed(3600, [1800] * 4).write(tmp_path))
    allocated = SetUp(nodes={"alpha": Node(threads_per_core=2)}, allocation=Allocation(32))
    spent = replace(job, set_up=allocated).core_hours
    assert (spent.total, spent.shares["unused"], spent.shares["mpi"]) == (16, 0.75, 0.125)
    sharing = SetUp(processors=ByRank(["6-7"], np.zeros(4, int)))
    assert replace(job, set_up=sharing).core_hours.total == 2


def test_the_run_has_one_length_and_traffic_over_time_its_zero(cli, report):
    job = MadeUp(2).ring(150).timed(20, [5, 20])
    document = report(job.write(seconds=60))
    assert (document["job"]["seconds"], document["run_seconds"]) == (60, 20)

    # MPI_Init takes 40 s. Then 100 B are sent in 10 s, and 200 B in the next.
    sent, none = np.zeros((2, len(SENT_KINDS), 2), np.int64), np.zeros(2, np.int64)
    sent[:, 0] = [[0, 1], [100, 1]]
    history = [History(Path(), np.array([25.0, 50.0]), sent, none, none)]
    text = as_full_text(replace(peerscope.load("run"), history=history), SECTIONS)
    assert "60.0 s" not in text
    shown = sections_in(text)
    assert "20.0 s after MPI_Init" in words(shown["Job"])
    assert " of 20.0 s." in words(shown["Diagnosis"])
    *curve, _, peak = shown["Traffic over time"]
    assert peak == "  It peaks at 20 B/s, from 10.0 s to 20.0 s."
    rows = [line.partition("|")[2] for line in curve]
    assert rows == [" " * 32 + "*" * 32, "", "*" * 32, "", "-" * 64]


def test_events_after_a_restart_count_from_mpi_init_too(tmp_path):
    second = 10**9
    events = [
        LifecycleEvent(0, "init", 100 * second, 0, "init", 2 * second, None),
        LifecycleEvent(0, "restart", 101 * second, second, "init", 3 * second, None),
        LifecycleEvent(0, "checkpoint", 109 * second, 5 * second, "restart", second, None),
    ]
    job = replace(peerscope.load(MadeUp(1).write(tmp_path)), lifecycle=events)
    _, *rows = sections_in(as_full_text(job, SECTIONS))["Lifecycle"]
    assert [row.split()[:4] for row in rows] == [
        ["init", "-2.00", "s", "-"],
        ["restart", "1.00", "s", "-"],
        ["checkpoint", "9.00", "s", "5.00"],
    ]


def test_top_pairs_show_what_each_kinds_heat_map_has(cli, report):
    job = MadeUp(3).add(0, 1, 700, 7).add(0, 1, 50, 2, kind=INTERNAL).add(2, 1, 60, kind=INTERNAL)
    document = report(job.write())
    assert document["top_pairs"][0] == {"source": 0, "destination": 1, "bytes": 750, "messages": 9}
    assert document["top_pairs_by_kind"][0]["user"] == {"bytes": 700, "messages": 7}
    heading, first, second, _ = sections_in(cli("report", "run", "--full").out)["Top pairs"]
    assert heading.split()[-2:] == ["user", "internal"]
    assert (first.split()[-4:], second.split()[-3:]) == (["700", "B", "50", "B"], ["-", "60", "B"])


def test_the_text_shows_the_slow_rank_among_many_by_its_node(cli):
    job = MadeUp(40, ["a", "b"] * 20).timed(60, [10] * 37 + [55, 10, 10])
    lines = sections_in(cli("report", job.write(seconds=60)).out)["Time by rank"]
    assert [line.split()[0] for line in lines[:8]] == list("aaaabbbb")
    assert lines[7] == "  b  rank 37  [" + "#" * 55 + "=" * 5 + "]"
