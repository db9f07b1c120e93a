"""Write a collector's stacks without MPI, from docs/run-folder.md. The tests use this too."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import synthetic

STACKS_TYPE = 5
MODULES, FRAMES, STACKS, SAMPLED_RANKS, STACK_TIMES, LAST_STACKS = range(60, 66)
BLOCKED, ON_FILE, OTHER_THREAD = 1, 2, 4
PYTHON, CUT_OFF = 1, 2
SLICES = 20
_UNIT = 10_000


class At(NamedTuple):
    """A frame."""

    function: str
    module: str = "/opt/app"
    file: str = ""
    line: int = 0
    flags: int = 0


class Tables:
    """The names, modules, frames and stacks of one snapshot."""

    def __init__(self, private: Iterable[str] = ()) -> None:
        self._names = {"": 0}
        self._modules: dict[str, int] = {}
        self._frames: dict[At, int] = {}
        self._stacks: dict[tuple[int, int], int] = {(-1, 0): 0}
        self._private = set(private)

    def stack(self, outermost_first: Iterable[At]) -> int:
        stack = 0
        for at in outermost_first:
            frame = self._frames.setdefault(at, len(self._frames))
            stack = self._stacks.setdefault((stack, frame), len(self._stacks))
        return stack

    def sections(self) -> dict[int, bytes]:
        def name(text: str) -> int:
            return self._names.setdefault(text, len(self._names))

        def module(path: str) -> int:
            return self._modules.setdefault(path, len(self._modules))

        frames = b"".join(
            struct.pack("<IIIHH", name(a.function), name(a.file), a.line, module(a.module), a.flags)
            for a in self._frames
        )
        modules = b"".join(
            struct.pack("<III4x", name(path), 0, path not in self._private)
            for path in self._modules
        )
        return {
            synthetic.NAMES: synthetic.strings(self._names),
            MODULES: modules,
            FRAMES: frames,
            STACKS: b"".join(struct.pack("<HH", max(s, 0), frame) for s, frame in self._stacks),
        }


def time_rows(seconds: ArrayLike, stack: ArrayLike, part: ArrayLike, state: ArrayLike) -> bytes:
    """`part` is one of SLICES."""
    units = np.rint(np.asarray(seconds) * 1e9 / _UNIT)
    return synthetic.records("<u4,<u2,u1,u1", stack, (units, stack, part, state))


def times_snapshot(
    tables: Mapping[int, bytes],
    rows: Mapping[int, bytes],
    ranks: int,
    seconds: float,
    started: int = synthetic.STARTED,
    facts: Sequence[str] = (),
) -> bytes:
    """`rows` has each rank's `time_rows`."""
    length = round(seconds * 1e9)
    headings = b"".join(
        struct.pack("<5qiI", _UNIT, length // SLICES, length, length // 50, 0, rank, len(of) // 8)
        for rank, of in rows.items()
    )
    sections = {
        synthetic.FACTS: synthetic.strings(["part=times", *facts]),
        **tables,
        SAMPLED_RANKS: headings,
        STACK_TIMES: b"".join(rows.values()),
    }
    return synthetic.snapshot(min(rows), ranks, sections.items(), STACKS_TYPE, started, seconds)


def last_snapshot(last: Mapping[int, Sequence[tuple[Sequence[At], int]]], ranks: int) -> bytes:
    """For each rank, its threads' frames and states."""
    tables = Tables()
    rows = b"".join(
        struct.pack("<qiHHI4x", 10**7, rank, 1, tables.stack(frames), state)
        for rank, threads in last.items()
        for frames, state in threads
    )
    sections = {
        synthetic.FACTS: synthetic.strings(["part=last"]),
        **tables.sections(),
        LAST_STACKS: rows,
    }
    return synthetic.snapshot(min(last), ranks, sections.items(), STACKS_TYPE)
