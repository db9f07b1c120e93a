"""The symmetric, halved matrices that the built-in monitoring's scripts made."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peerscope.model import KINDS, Job, Kind, Pairs
from peerscope.model.arrays import Ints

KINDS_BY_SUFFIX: dict[str, tuple[Kind, ...]] = {
    "all": KINDS,
    "external": ("user",),
    "internal": ("internal",),
    "osc": ("rma",),
    "coll": ("collective",),
}


@dataclass(frozen=True)
class Symmetric:
    """Three matrices with the same cells, in order, reaching to the highest rank among them."""

    suffix: str
    size: int
    rows: Ints
    columns: Ints
    values: dict[str, Ints]  # size, msg and avg


def symmetric_matrices(job: Job) -> Iterator[Symmetric]:
    """One for each suffix that has traffic."""
    for suffix, kinds in KINDS_BY_SUFFIX.items():
        if len(pairs := job.totals.traffic(kinds).expanded()):
            turned = Pairs(pairs.destination, pairs.source, pairs.bytes, pairs.messages)
            both = Pairs.join([pairs, turned]).merged()
            values = {
                "size": _divide(both.bytes, np.array(2)),
                "msg": _divide(both.messages, np.array(2)),
                "avg": _divide(both.bytes * (both.messages != 0), np.maximum(both.messages, 1)),
            }
            # Rounding must not hide a pair that talked.
            for name, whole in (("size", both.bytes), ("msg", both.messages), ("avg", both.bytes)):
                values[name] = np.maximum(values[name], (whole != 0) & (both.messages != 0))
            yield Symmetric(suffix, int(both.source[-1]) + 1, both.source, both.destination, values)


def _divide(top: Ints, bottom: Ints) -> Ints:
    """Rounded to the nearest integer, and a half to the even one, as printf does."""
    # Unsigned, because the diagonal is counted twice and may need the 64th bit.
    divisor = bottom.astype(np.uint64)
    whole, rest = np.divmod(top.astype(np.uint64), divisor)
    lacking = divisor - rest
    rounded: Ints = whole.astype(np.int64)
    rounded += (rest > lacking) | ((rest == lacking) & (rounded % 2 == 1))
    return rounded
