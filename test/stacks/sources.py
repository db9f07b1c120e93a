"""What the tests of stacks share."""

import os
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
# Neither frame pointers nor frames of tail calls help the unwinder.
OPTIMISED = ["-O2", "-fomit-frame-pointer", "-ldl"]

_LEVEL = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_perf = pytest.mark.skipif(
    _LEVEL > 2 and os.geteuid() != 0, reason="perf events are forbidden"
)


def line_of(source, comment):
    [line] = [
        number
        for number, text in enumerate((PROGRAMS / source).read_text().splitlines(), 1)
        if any(f"{mark} {comment}" in text for mark in ("/*", "//", "#", "!"))
    ]
    return line


def by_name(report, key="functions"):
    return {one["name"]: one for one in reversed(report[key])}


def seconds(expected):
    """A busy machine takes few samples."""
    return pytest.approx(expected, rel=0.25, abs=0.06)


def folded(job):
    """Seconds of all ranks, by stack."""
    rows = (line.rpartition(" ") for line in job.cli("export", "--format=folded").splitlines())
    return {tuple(stack.split(";")): int(count) / 1e6 for stack, _, count in rows}
