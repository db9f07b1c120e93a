"""These tests need no MPI job: they write run folders and .prof files themselves."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from peerscope.cli.main import main
from peerscope.site import folders

sys.path.append(str(Path(__file__).parents[2] / "bench"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Whether the command failed with one message that has all these words."""
        return self.status == 2 and not self.out and all(word in self.err for word in words)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words, program=main):
        try:
            status = program([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def report(cli):
    """The JSON report of a run."""
    return lambda *run: cli("report", *run, "--format", "json").json


@pytest.fixture
def site(cli, monkeypatch):
    """Runs `peerscope site ACTION` on a new spool."""
    monkeypatch.setattr(folders, "DAYS_AHEAD", 2)
    folders.make_spool(Path("spool"))
    return lambda action, *words: cli("site", action, "spool", *words)
