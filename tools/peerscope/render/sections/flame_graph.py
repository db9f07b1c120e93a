"""The sampled stacks as a flame graph."""

from collections.abc import Iterator

from peerscope.analyse.code import code_of
from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Widget
from peerscope.render.folded import Branch, Kind, tree_of
from peerscope.render.uses import LOOKS
from peerscope.wording import duration, percent

_MOST_BOXES = 4000
_KINDS: dict[Kind, tuple[str, str]] = {
    "computing": ("the application and its libraries", "#9fd4b2"),
    "python": ("Python", "#f3dc8a"),
    "library": ("the C library and runtimes", "#d5d9dd"),
    "gpu": ("GPU driver", "#f2b48c"),
    "mpi": ("MPI", LOOKS["mpi"].colour),
    "blocked": ("blocked", "#c5b8e3"),
}


def _boxes(root: Branch) -> list[tuple[Branch, int]]:
    """The widest, each after its caller and with that one's position."""
    every, left = [], [root]
    while left:
        every.append(left.pop())
        left += every[-1].callees.values()
    widths = sorted((one.seconds for one in every), reverse=True)
    least = widths[_MOST_BOXES] if len(widths) > _MOST_BOXES else 0
    boxes = [(root, -1)]
    for position, (branch, _) in enumerate(boxes):
        callees = sorted(branch.callees.values(), key=lambda one: -one.seconds)
        boxes += [(one, position) for one in callees if one.seconds > least]
    return boxes


def _blocks(job: Job) -> Iterator[Block]:
    if (code := code_of(job)) is None or not (root := tree_of(code)).callees:
        return
    boxes = _boxes(root)
    kinds = {one.kind for one, _ in boxes[1:]}
    data = {
        "boxes": [
            [
                caller,
                one.name,
                one.kind,
                round(one.seconds / root.seconds, 7),
                f"{one.name}{f' in {one.module}' * bool(one.module)}: {duration(one.seconds)} a "
                f"rank ({percent(one.seconds / root.seconds, 1)}), {duration(one.own_seconds)} of "
                "it "
                "its own",
            ]
            for one, caller in boxes
        ],
        "kinds": {kind: look for kind, look in _KINDS.items() if kind in kinds},
    }
    yield Widget("flame_graph.html", data)


SECTION = Section("Flame graph", _blocks, in_text=False)
