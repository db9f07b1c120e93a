"""The Python API's times, efficiencies, waits and diagnosis."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from made_up import MadeUp, write_prof
from made_up_large import all_waiting_for

import peerscope
from peerscope.model.critical_path import Waits
from peerscope.render.heat_maps import subjects, text


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def uneven():
    return peerscope.load(MadeUp(4).ring(8).timed(10, [2, 8, 2, 4]).write(seconds=11))


def test_times_efficiency_and_diagnosis_are_objects(uneven):
    assert isinstance(uneven, peerscope.Job)
    assert uneven.run_seconds == 10
    assert uneven.times.mpi.tolist() == [8, 2, 8, 6]
    assert uneven.efficiency == peerscope.Efficiency(0.4, 0.5, 0.8)
    assert uneven.core_hours.shares["computing"] == 0.4
    (cause,) = uneven.diagnosis
    assert isinstance(cause, peerscope.Diagnosis)
    # Eight bytes take no time, so an even job would last as long as the mean rank works.
    assert (cause.code, list(cause.ranks)) == ("imbalance", [1])
    assert cause.seconds_lost == pytest.approx(10 - 4, abs=0.01)


def test_what_was_not_measured_is_none(uneven):
    assert (uneven.waits, uneven.waited_for, uneven.delays, uneven.routines) == (None,) * 4
    old = peerscope.load(write_prof("old"))
    assert (old.run_seconds, old.times, old.efficiency, old.core_hours) == (None,) * 4
    assert old.diagnosis == []


def test_waits_are_summed_for_each_rank_waited_for():
    job = all_waiting_for(0, 4)
    rows = [(1, 3, 1, -1, 5e9), (2, 0, 1, -1, 4e9), (1, 3, 0, -1, 2e9), (0, 3, 1, -1, 1e9)]
    waits = Waits(*np.array(rows, np.int64).T)
    job = replace(job, critical_path=replace(job.critical_path, waits=waits))
    assert job.waits[0] == peerscope.Wait(1, 3, "MPI_Barrier", 5)
    assert job.waited_for == [peerscope.WaitedFor(3, 2, 8, 0), peerscope.WaitedFor(0, 1, 4, 1)]
    assert job.efficiency == peerscope.Efficiency(0.5, 1, 0.5, 0.5, 1)


def test_the_terminals_wait_map_blames_no_neighbour():
    waits = subjects.of_waits(all_waiting_for(37, 40).critical_path, 40, text.SIDE)
    _, firsts, lasts, row, *_, note = text.lines(waits, coloured=False)
    at = row.index("#")
    assert [line[at - 1 : at + 2].strip() for line in (firsts, lasts)] == ["36", "38"]
    assert note.endswith("row 39, column 37.")


def test_ipython_shows_a_job_as_a_page_and_as_text(uneven):
    shown, _ = DisplayFormatter().format(uneven)
    assert shown["text/html"].startswith("<iframe")
    for form in ("text/html", "text/plain"):
        assert "Imbalance" in shown[form] and "Where the core-hours went" in shown[form]


def test_the_manuals_example_runs_and_names_all_that_is_exported(uneven):
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example.replace('"melt"', '"run"'), {"peerscope": peerscope, "job": uneven})
    assert [name for name in peerscope.__all__ if name not in manual] == []
    assert all(getattr(peerscope, name) for name in peerscope.__all__)


def test_importing_the_package_needs_no_numpy():
    script = "import sys, peerscope; assert 'numpy' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(peerscope.__file__).parents[1], check=True
    )
