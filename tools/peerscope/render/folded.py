"""The sampled stacks by function: in the folded format, and as the tree of a flame graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from peerscope.analyse.code import Code
from peerscope.analyse.libraries import kind_of, routine_of
from peerscope.model.arrays import float_sums
from peerscope.model.stacks import EMPTY, Frame, StackState
from peerscope.wording import printable

Kind = Literal["computing", "library", "python", "gpu", "mpi", "blocked"]
BLOCKED = "(blocked)"


@dataclass
class Branch:
    """A function under one chain of callers. Seconds are means over the ranks."""

    name: str
    module: str = ""
    kind: Kind = "computing"
    own_seconds: float = 0
    seconds: float = 0
    callees: dict[tuple[str, ...], "Branch"] = field(default_factory=dict)


def tree_of(code: Code) -> Branch:
    """Computing, MPI down to its routines, and the time in which the first threads were blocked."""
    blocked = code.mean_seconds(code.blocked & ~code.has_state(StackState.OTHER_THREAD))
    running = code.mean_seconds(code.computing | code.in_mpi)
    blocked, running = (float_sums(code.shown, one, len(one)) for one in (blocked, running))
    whole = code.with_callees(blocked + running)
    branches = {EMPTY: Branch("all", seconds=float(whole[EMPTY]))}
    for stack in np.flatnonzero(whole).tolist()[1:]:
        frame = code.frame_of(stack)
        name = (code.entry[stack] and routine_of(frame.symbol)) or frame.function
        new = Branch(name, frame.module.name, _kind(code, stack, frame))
        callers = branches[int(code.stacks.callers[stack])]
        branch = branches[stack] = callers.callees.setdefault((name, *frame.identity[1:]), new)
        branch.seconds += float(whole[stack])
        branch.own_seconds += float(running[stack])
        if blocked[stack] > 0:
            leaf = branch.callees.setdefault((BLOCKED,), Branch(BLOCKED, kind="blocked"))
            leaf.seconds = leaf.own_seconds = leaf.seconds + float(blocked[stack])
    return branches[EMPTY]


def _kind(code: Code, stack: int, frame: Frame) -> Kind:
    if code.call[stack] != EMPTY:
        return "mpi"
    if kind_of(frame.module.name) == "GPU driver":
        return "gpu"
    return (
        "python" if frame.is_python else "computing" if code.is_applications[stack] else "library"
    )


def folded(code: Code) -> Iterator[str]:
    """A line for each stack, with its microseconds on all ranks together."""
    left = [(one, "") for one in tree_of(code).callees.values()]
    while left:
        branch, callers = left.pop()
        path = callers + printable(branch.name).replace(";", ":")
        if microseconds := round(branch.own_seconds * code.ranks_in_all * 1e6):
            yield f"{path} {microseconds}\n"
        left += [(one, f"{path};") for one in branch.callees.values()]
