"""Why the loader refused the components, as ranks have stored it. It needs no NumPy."""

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
