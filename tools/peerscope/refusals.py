"""What ranks leave in place of a record: why the loader refused the components, or that they could
not write. It needs no NumPy."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from peerscope.wording import counted, printable

REFUSALS = "node-*.refused"


def refusal_in(jobs: Iterable[Path]) -> str | None:
    """The first in these jobs' folders, with its cure."""
    paths = sorted(path for job in jobs for path in job.glob(REFUSALS))
    for path in paths:
        with contextlib.suppress(OSError):
            if reason := path.read_text(errors="backslashreplace").strip():
                nodes = len({other.stem for other in paths})
                others = f" and {counted(nodes - 1, 'other node')}" if nodes > 1 else ""
                where = f"{path.stem.removeprefix('node-')}{others}"
                return printable(f"the loader refused the components on {where}: {reason}")
    return None


def finished_unstored(job: Path) -> set[int]:
    """The ranks that left MPI in order, and could not write their final snapshot."""
    numbers = (path.stem.removeprefix("rank-") for path in job.glob("rank-*.finished"))
    return {int(number) for number in numbers if number.isdecimal()}
