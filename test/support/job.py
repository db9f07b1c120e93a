"""A finished job, and the ways to read what it left."""

import csv
import json
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from support.prof import read_prof
from support.snapshots import read_launches
from support.traffic import Traffic


@dataclass
class Job:
    peerscope: Path
    folder: Path
    ranks: int
    status: int
    stdout: str
    stderr: str
    _profs: dict = field(default_factory=dict, repr=False)

    @property
    def run_folder(self):
        return self.folder / "run"

    @property
    def messages(self):
        """What peerscope said on stderr, a line each."""
        return [line for line in self.stderr.splitlines() if line.startswith("peerscope: ")]

    @cached_property
    def launches(self):
        return read_launches(self.run_folder)

    @property
    def launch(self):
        """The first launch, with every rank's totals."""
        assert self.launches, f"nothing was recorded in {self.run_folder}:\n{self.stderr}"
        assert sorted(self.launches[0].totals) == list(range(self.ranks))
        return self.launches[0]

    def traffic(self, kind="user", **selection):
        """Read by the tests' own reader. Select with comm=, cause= and phase=."""
        return self.launch.traffic(kind, **selection)

    def prof(self, prefix="out", ranks=None):
        if prefix not in self._profs:
            self._profs[prefix] = read_prof(self.folder / prefix, ranks or self.ranks)
        return self._profs[prefix]

    def output(self, stream):
        """Each rank's "stdout" or "stderr", of a job that ran with apart=True."""
        return [(self.folder / f"{stream}.{rank}").read_text() for rank in range(self.ranks)]

    def shown(self, rank=0):
        """{key: [integers]}: what the rank passed to show() and show_all() of testing.h."""
        lines = (self.folder / f"shown.{rank}").read_text().splitlines()
        rows = [line.split("\t") for line in lines]
        return {key: [int(value) for value in values] for key, *values in rows}

    def cli(self, subcommand, *args):
        """The standard output of `peerscope SUBCOMMAND RUN ARGS`, which must succeed."""
        command = [self.peerscope, subcommand, self.run_folder, *map(str, args)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def report(self, *args):
        return json.loads(self.cli("report", "--format", "json", *args))

    def matrix(self, kind="user", *args):
        """What `peerscope matrix` prints, by rank."""
        traffic = Traffic()
        for row in csv.DictReader(self.cli("matrix", "--kind", kind, *args).splitlines()):
            pair = (int(row["source"]), int(row["destination"]))
            traffic.add(pair, int(row["bytes"]), int(row["messages"]))
        return traffic
