"""How a count grows with the number of ranks, p. docs/scale.md gives the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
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
# A law with up to this many times the least error might be the true one.
_RIVAL = 3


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
        return f"p^{self.exponent:.3g}"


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
    def formula(self) -> str:
        if not self.factor:
            return f"{self.offset:.6g}"
        term = " * ".join(filter(None, (f"{self.factor:.6g}", self.term.power, self.term.log)))
        if abs(self.offset) < _EXACT * abs(self.factor):
            return term
        return f"{term} {'-' if self.offset < 0 else '+'} {abs(self.offset):.6g}"


@dataclass(frozen=True)
class Prediction:
    value: int
    low: int
    high: int


@dataclass(frozen=True)
class Fit:
    law: Law
    error: float  # the largest, as a share of the count
    from_ranks: int  # smaller runs do not follow the law
    to_ranks: int
    rivals: Sequence[Law]  # the other readings of the same counts

    @property
    def is_exact(self) -> bool:
        return self.error <= _EXACT

    def predict(self, ranks: int, scatter: float = 0) -> Prediction:
        """`scatter` is the share by which repeats of one size differed."""
        values = [max(float(law.at(ranks)), 0) for law in (self.law, *self.rivals)]
        doublings = max(np.log2(ranks / self.to_ranks), 0)
        margin = (1 + scatter + (0 if self.is_exact else self.error)) ** (1 + doublings)
        return Prediction(*map(round, (values[0], min(values) / margin, max(values) * margin)))


def are_enough(ranks: Sequence[int]) -> bool:
    """Whether runs of these rising sizes can show a law."""
    return len(ranks) >= FEWEST_SIZES and ranks[-1] >= LEAST_SPAN * ranks[0]


def fit(ranks: Sequence[int], counts: Sequence[float]) -> Fit | None:
    """The law of counts at rising sizes, or None if none fits.

    Small runs often follow another law: a grid has fewer neighbours, or a collective another
    algorithm. So up to half of the sizes are left out, smallest first, if the rest then fit better.
    """
    if not are_enough(ranks):
        return None
    tails = [
        _Tail(np.array(ranks[first:], float), np.array(counts[first:], float))
        for first in range(len(ranks) // 2 + 1)
        if min(counts[first:]) > 0 and ranks[-1] >= LEAST_SPAN * ranks[first]
    ]
    for limit in (_EXACT, _CLOSE, _LOOSE):
        for tail in tails:
            if found := tail.best(limit):
                return found
    return None


class _Tail:
    """The counts from some size on, and how far each law is from them."""

    def __init__(self, ranks: Floats, counts: Floats) -> None:
        self._ranks, self._counts = ranks, counts
        self._errors = {law: float(np.abs(law.at(ranks) / counts - 1).max()) for law in self._laws()}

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
        yield _power_law(ranks, counts)

    def best(self, limit: float) -> Fit | None:
        errors = self._errors
        constant = next(iter(errors))
        if limit == _LOOSE and len(self._ranks) < _FEWEST_FOR_LOOSE:
            return None
        law = min(errors, key=lambda one: max(errors[one], _EXACT))
        if errors[constant] <= min(limit, _CLOSE):
            law = constant
        if errors[law] > limit:
            return None
        bound = max(_RIVAL * errors[law], _EXACT)
        rivals = [one for one, error in errors.items() if error <= bound]
        if errors[law] > _EXACT:
            # The counts may be turning, which the last doubling shows best.
            ends = [np.flatnonzero(self._ranks * LEAST_SPAN <= self._ranks[-1])[-1], -1]
            rivals.append(_power_law(self._ranks[ends], self._counts[ends]))
        return Fit(law, errors[law], int(self._ranks[0]), int(self._ranks[-1]), rivals)


def _power_law(ranks: Floats, counts: Floats) -> Law:
    exponent, height = np.polyfit(np.log(ranks), np.log(counts), 1).tolist()
    # Traffic cannot be steeper for long, and a steeper law would overflow.
    return Law(0, float(np.exp(np.clip(height, -99, 99))), Term(min(max(exponent, -4), 4)))
