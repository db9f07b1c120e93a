"""Paths that are not UTF-8."""

import os
import shutil

import pytest

from support.launch import MPIRUN

LATIN = os.fsdecode(b"caf\xe9")


def test_call_sites_are_found_and_every_report_is_written(run, peerscope, tmp_path):
    (tmp_path / LATIN).mkdir()
    try:
        program = shutil.copy(*run.command("pair"), tmp_path / LATIN / LATIN)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    folder = f"{LATIN}/run"
    done = peerscope("run", "--call-sites", "-o", folder, "--", *MPIRUN, "-n", 2, program)
    assert "cut short" not in done.stderr
    strict = {"PYTHONIOENCODING": "utf-8:strict"}
    for form in ("text", "json", "html"):
        report = peerscope("report", folder, "--format", form, env=strict)
        assert report.returncode == 0, report.stderr
        assert "pair.c" in report.stdout
        assert "stay addresses" not in report.stdout
