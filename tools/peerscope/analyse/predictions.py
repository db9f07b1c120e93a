"""What a count will be on more ranks. docs/comparing.md has the method, and how often it holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log2

import numpy as np

from peerscope.analyse import laws

# Without an exact law, nothing is predicted beyond so many times the largest run.
REACH = 4
# A law through fewer is easily had by picking them, or ends with a first change of algorithm.
FEWEST_FOR_TRUST = 4
# The factors by which the truth may lie off: a law's for each doubling, and a trend's at least.
_LAW_MARGIN, _TREND_MARGIN = 1.12, 1.41
# Of what is known to within that, such as the two ends of a range.
_CLOSE = 1.05
# The exponent at which the edge of a part of a plane shrinks. A volume's surface soon does too.
_SURFACE = -1 / 2
# Two doublings whose exponents differ by more show no trend.
_MOST_TURN = 1
# The last doubling's weight in a trend; the trend's in a prediction; and how much of the way to
# levelling off the range reaches either way. They were fitted to 32 programs.
_OF_LAST, _OF_TREND, _REACHED = 0.7, 0.6, 0.55

Counts = Mapping[int, int]  # by rising rank count


@dataclass(frozen=True)
class Prediction:
    value: int
    low: int
    high: int


def by_law(fit: laws.Fit, ranks: int, scatter: float, may_level_off: bool) -> Prediction:
    """`scatter` is the share by which repeats of one size differed.

    A rank's neighbours in a grid grow as log p, until it has one on every side.
    """
    values = [max(float(law.at(ranks)), 0) for law in (fit.law, *fit.rivals)]
    margin = _LAW_MARGIN
    if may_level_off and fit.law.order == (0, True):
        margin = _CLOSE
        values.append(float(fit.law.at(min(ranks, fit.to_ranks))))
    doublings = max(log2(ranks / fit.to_ranks), log2(fit.from_ranks / ranks), 1)
    margin = (margin + scatter) ** doublings
    return Prediction(round(values[0]), int(min(values) / margin), ceil(max(values) * margin))


def keep_their_size(messages: Counts, counts: Counts) -> bool:
    return abs(_exponent(counts, 2) - _exponent(messages, 2)) < log2(_CLOSE)


def by_trend(counts: Counts, messages: Counts, ranks: int, scatter: float) -> Prediction | None:
    """Between two futures: the trend goes on, or the messages stop growing in number."""
    sizes = [size for size, count in counts.items() if count]
    if not laws.are_enough(sizes) or not sizes[0] <= ranks <= REACH * sizes[-1]:
        return None
    last, longer = (_exponent(counts, over) for over in (1, 2))
    if sizes != list(counts)[-len(sizes) :] or 2 * abs(last - longer) >= _MOST_TURN:
        return None
    doublings = max(log2(ranks / sizes[-1]), 0)
    trend = _OF_LAST * last + (1 - _OF_LAST) * longer
    level = float(np.clip(longer - _exponent(messages, 2), _SURFACE, 0))
    middle = 2 ** (_height(counts, log2(ranks)) + doublings * (level + _OF_TREND * (trend - level)))
    margin = max(_TREND_MARGIN, 2 ** (doublings * _REACHED * abs(trend - level))) + scatter
    value = round(middle)
    return Prediction(value, min(ceil(middle / margin), value), max(int(middle * margin), value))


def _height(counts: Counts, at: float) -> float:
    """In logarithms, and level beyond the ends."""
    points = np.log2([point for point in counts.items() if point[1]])
    return float(np.interp(at, *points.T))


def _exponent(counts: Counts, doublings: float) -> float:
    """Of the power of p that the last doublings follow, or all if there are fewer."""
    sizes = np.log2([size for size, count in counts.items() if count])
    span = min(doublings, sizes[-1] - sizes[0]) or 1
    return float((_height(counts, sizes[-1]) - _height(counts, sizes[-1] - span)) / span)


def next_size(sizes: Sequence[int]) -> int:
    """Twice the largest, or a little more for a program that seems to need squares or cubes."""
    for power in (3, 2):
        if len(sizes) > 1 and all(round(one ** (1 / power)) ** power == one for one in sizes):
            return int(ceil((2 * sizes[-1]) ** (1 / power)) ** power)
    return 2 * sizes[-1]
