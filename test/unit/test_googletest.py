"""Runs each GoogleTest case of the counter module: plain, and under the sanitizers."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("PEERSCOPE_BUILD", "build")).resolve()


def cases_of(program):
    if not (BUILD / program).exists():
        return ["not-built"]
    listing = subprocess.check_output([BUILD / program, "--gtest_list_tests"], text=True)
    suite, cases = "", []
    for line in listing.splitlines():
        if line.startswith(" "):
            cases.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    return cases


@pytest.mark.parametrize(
    ("program", "case"),
    [(p, case) for p in ("unit-plain", "unit-asan", "unit-tsan") for case in cases_of(p)],
)
@pytest.mark.slow("*unit-?san*")
def test_case(program, case, tmp_path):
    result = subprocess.run(
        [BUILD / program, f"--gtest_filter={case}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 test from 1 test suite ran" in result.stdout
