"""The tutorial's commands, as they stand in the manual."""

import json
import os
import re
from pathlib import Path

import pytest

from support.launch import execute

pytestmark = pytest.mark.slow

TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"
# The area of the Mandelbrot set, from published counts of pixels.
AREA = 1.5066


def test_the_tutorial_leads_from_cause_to_proof(prefix, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("the tutorial needs two cores")
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "OMPI_MCA_mpi_yield_when_idle": 0}

    def report(run):
        command = ["peerscope", "report", run, "--format", "json"]
        return json.loads(execute(command, tmp_path, env).stdout)

    def imbalance(run):
        return [one for one in report(run)["diagnosis"] if one["code"] == "imbalance"]

    commands = re.findall(r"(?ms)^```sh\n(.*?)^```", TUTORIAL.read_text())
    done = execute(["sh", "-ec", "".join(commands)], tmp_path, env, timeout=300)
    assert done.returncode == 0, done.stderr
    (area,) = set(re.findall(r"The area is about (\S+)\.", done.stdout))
    assert float(area) == pytest.approx(AREA, abs=0.01)
    assert "Imbalance" in (tmp_path / "before.html").read_text()
    found = imbalance("before")[0]
    assert (found["ranks"], Path(found["where"]["file"]).name) == ([0], "mandelbrot.c")
    source = (tmp_path / "mandelbrot.c").read_text().splitlines()
    start = next(n for n, line in enumerate(source) if line.startswith("static int is_inside"))
    assert start < found["where"]["line"] <= source.index("}", start)
    assert report("after")["efficiency"]["load_balance"] > 0.7
    assert report("before")["efficiency"]["load_balance"] < 0.6
    assert "same in their counts" in done.stdout
