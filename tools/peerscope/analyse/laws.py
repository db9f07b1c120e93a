"""How a count grows with the number of ranks, p. docs/comparing.md gives the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

FEWEST_SIZES = 3
# Sizes that are closer than this factor cannot tell laws apart.
LEAST_SPAN = 2

_EXACT, _CLOSE, _LOOSE = 1e-9, 0.03, 0.10
# Among so many laws, one passes loosely through almost any three counts.
_FEWEST_FOR_LOOSE = 4
# Each count beyond two makes a law less likely by the ratio of its error to the least. One that is
# less likely by no more than this might be the true one.
_ODDS = 20


@dataclass(frozen=True)
class Term:
    """p ** exponent, perhaps times log2 p. A tree's depth is that logarithm rounded up."""

    exponent: float
    log: Literal["", "log2(p)", "ceil(log2(p))"] = ""

    def at(self, ranks: ArrayLike) -> Floats:
        logs = np.ceil(np.log2(ranks)) if "ceil" in self.log else np.log2(ranks)
        values: Floats = np.asarray(ranks, float) ** self.exponent * (logs if self.log else 1)
        return values

    @property
    def power(self) -> str:
        if self.exponent in (0, 1):
            return "p" * int(self.exponent)
        ratio = Fraction(self.exponent).limit_denominator(3)
        if ratio.denominator > 1 and abs(ratio - self.exponent) < _EXACT:
            return f"p^({ratio})"
        return f"p^({self.exponent:.3g})" if self.exponent < 0 else f"p^{self.exponent:.3g}"


# Of laws that fit equally well, the earlier is chosen. The fractions are the surfaces of grids.
_TERMS = (
    Term(1),
    Term(0, "log2(p)"),
    Term(0, "ceil(log2(p))"),
    Term(1, "log2(p)"),
    *map(Term, (2, -1, 1 / 2, -1 / 2, 1 / 3, -1 / 3, 2 / 3, -2 / 3)),
)


@dataclass(frozen=True)
class Law:
    """offset + factor * term."""

    offset: float
    factor: float = 0
    term: Term = Term(0)

    def at(self, ranks: ArrayLike) -> Floats:
        return self.offset + self.factor * self.term.at(ranks)

    @property
    def order(self) -> tuple[float, bool]:
        """Larger for a law that grows faster. One that only rises to a limit is constant."""
        return (self.term.exponent, bool(self.term.log)) if self.factor > 0 else (0, False)

    @property
    def name(self) -> str:
        """constant, log p, p log p, or a power such as p or p^(-2/3)."""
        exponent, has_log = self.order
        return f"{Term(exponent).power}{' log p' * has_log}".strip() or "constant"

    @property
    def rises_to_a_limit(self) -> bool:
        return self.factor < 0

    @property
    def formula(self) -> str:
        if not self.factor:
            return f"{self.offset:.6g}"
        term = " * ".join(filter(None, (f"{self.factor:.6g}", self.term.power, self.term.log)))
        if abs(self.offset) < _EXACT * abs(self.factor):
            return term
        return f"{term} {'-' if self.offset < 0 else '+'} {abs(self.offset):.6g}"


@dataclass(frozen=True)
class Fit:
    law: Law
    error: float  # the largest, as a share of the count
    from_ranks: int  # smaller runs do not follow the law
    to_ranks: int
    rivals: Sequence[Law] = ()  # other laws that are exact too

    @property
    def is_exact(self) -> bool:
        return self.error <= _EXACT


def are_enough(ranks: Sequence[int]) -> bool:
    """Whether runs of these rising sizes can show a law."""
    return len(ranks) >= FEWEST_SIZES and ranks[-1] >= LEAST_SPAN * ranks[0]


def fit(ranks: Sequence[int], counts: Sequence[float], keep: float = np.inf) -> Fit | None:
    """The law of counts at rising sizes, or None if none fits.

    Small runs often follow another law: a grid has fewer neighbours, or a collective another
    algorithm. So up to half of the sizes are left out, smallest first, if the rest then fit better.
    The law must still hold for `keep` ranks.
    """
    if not are_enough(ranks):
        return None
    tails = [
        _Tail(np.array(ranks[first:], float), np.array(counts[first:], float), first == 0)
        for first in range(len(ranks) // 2 + 1)
        if min(counts[first:]) > 0
        and ranks[first] <= min(ranks[-1] / LEAST_SPAN, max(keep, ranks[0]))
        and (len(ranks) - first >= FEWEST_SIZES or not _has_steps(counts[: first + 1]))
    ]
    for limit in (_EXACT, _CLOSE, _LOOSE):
        for tail in tails:
            if found := tail.best(limit):
                return found
    return None


def _has_steps(counts: Sequence[float]) -> bool:
    """If counts stood still before and then moved, two that are equal promise nothing."""
    return any(0 < one == other for one, other in pairwise(counts))


class _Tail:
    """The counts from some size on, and how far each law is from them."""

    def __init__(self, ranks: Floats, counts: Floats, is_all: bool) -> None:
        self._ranks, self._counts, self._is_all = ranks, counts, is_all
        self._power = _power_law(ranks, counts)
        self._errors = {
            law: float(np.abs(law.at(ranks) / counts - 1).max()) for law in self._laws()
        }

    def _laws(self) -> Iterator[Law]:
        """The constant first. Each has fewer parameters than there are counts."""
        ranks, counts = self._ranks, self._counts
        least, most = counts.min(), counts.max()
        yield Law(float(2 * least * most / (least + most)))
        if len(ranks) < FEWEST_SIZES or least == most:
            return
        for term in _TERMS:
            # Divided by the counts, so that small runs weigh as much as large ones.
            columns = np.stack([1 / counts, term.at(ranks) / counts], axis=1)
            offset, factor = np.linalg.lstsq(columns, np.ones(len(ranks)), rcond=None)[0].tolist()
            falls = term.exponent < 0
            # No count turns negative.
            if offset > -_EXACT * least if falls else factor > 0:
                yield Law(offset, factor, term)
        yield self._power

    def best(self, limit: float) -> Fit | None:
        ranks, errors = self._ranks, self._errors
        if exact := [law for law, error in errors.items() if error <= _EXACT]:
            return Fit(exact[0], 0, int(ranks[0]), int(ranks[-1]), exact[1:])
        few, constant = len(ranks) < _FEWEST_FOR_LOOSE, next(iter(errors))
        # An offset needs more evidence than three counts that were picked to suit it.
        laws = [law for law in errors if law in (constant, self._power) or not few or self._is_all]
        law = min(laws, key=errors.__getitem__)
        if errors[law] > limit or (few and limit == _LOOSE):
            return None
        likely = errors[law] * _ODDS ** (1 / max(len(ranks) - 2, 1))
        # The simplest that will do.
        if errors[constant] <= _CLOSE:
            law = constant
        elif errors[self._power] <= min(likely, limit):
            law = self._power
        return Fit(law, errors[law], int(ranks[0]), int(ranks[-1]))


def _power_law(ranks: Floats, counts: Floats) -> Law:
    exponent, height = np.polyfit(np.log(ranks), np.log(counts), 1).tolist()
    # Traffic cannot be steeper for long, and a steeper law would overflow.
    return Law(0, float(np.exp(np.clip(height, -99, 99))), Term(min(max(exponent, -4), 4)))
