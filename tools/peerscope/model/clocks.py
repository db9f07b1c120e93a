"""Fit each rank's clock to rank 0's.

An exchange pins a clock to its partner's within half the round trip, whatever the two directions
took. Between rounds the drift is taken as constant, so the error there is at most the larger of
the two ends'. Errors add up along the chain of partners.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from peerscope.model.arrays import Ints

# Linux lets a time daemon change a clock's rate by 500 ppm either way.
UNMEASURED_DRIFT = 1000e-6
# A drift that is known no better than this, and may be zero, is not carried beyond the rounds.
_USEFUL_DRIFT_ERROR = 100e-6


class Round(NamedTuple):
    """One rank's part in one comparison of clocks, on its own clock but for `answered`."""

    rank: int
    began: int
    duration: int
    sent: int
    answered: int  # the partner's clock, at some moment between `sent` and `returned`
    returned: int
    partner: int  # a lower rank; -1 on rank 0
    shared: bool  # it reads its partner's clock, and measured nothing


class Fix(NamedTuple):
    time: int  # on this clock
    offset: int  # this clock minus rank 0's
    error: float


class Clock:
    """Offsets stay integers: a float cannot hold decades to the nanosecond."""

    def __init__(self, fixes: Sequence[Fix] = ()) -> None:
        """Without fixes it is rank 0's clock."""
        self.fixes = fixes
        self._times = [fix.time for fix in fixes]
        self.drift: float | None = None if fixes else 0.0  # for each second of this clock
        self.drift_error = UNMEASURED_DRIFT if fixes else 0.0
        self._outer_drift, self._outer_error = 0.0, self.drift_error
        if len(fixes) > 1:
            first, last = fixes[0], fixes[-1]
            self.drift = (last.offset - first.offset) / (last.time - first.time)
            self.drift_error = (first.error + last.error) / (last.time - first.time)
            if self.drift_error < max(_USEFUL_DRIFT_ERROR, abs(self.drift)):
                self._outer_drift, self._outer_error = self.drift, self.drift_error
            else:
                self._outer_error = min(abs(self.drift) + self.drift_error, UNMEASURED_DRIFT)

    def corrected(self, times: Ints) -> Ints:
        """What rank 0's clock read when this one read `times`."""
        if not self.fixes:
            return times
        at, offsets = np.array([fix[:2] for fix in self.fixes]).T
        drifts = np.hstack([self._outer_drift, np.diff(offsets) / np.diff(at), self._outer_drift])
        after = np.searchsorted(at, times, "right")
        last = np.maximum(after - 1, 0)
        drifted: Ints = np.floor(drifts[after] * (times - at[last])).astype(np.int64)
        return times - offsets[last] - drifted

    def error_at(self, time: int) -> float:
        if not self.fixes:
            return 0
        after = bisect_right(self._times, time)
        if 0 < after < len(self.fixes):
            one, other = self.fixes[after - 1 : after + 1]
            share = (time - one.time) / (other.time - one.time)
            return one.error + share * (other.error - one.error) + 1
        nearest = self.fixes[max(after - 1, 0)]
        return nearest.error + self._outer_error * abs(time - nearest.time) + 1

    @property
    def error(self) -> float:
        """The bound from the first round to the last, plus any bend that the rounds show."""
        bends = [
            abs(middle.offset - _between(one, other, middle.time))
            - middle.error
            - max(one.error, other.error)
            for one, middle, other in zip(self.fixes, self.fixes[1:], self.fixes[2:], strict=False)
        ]
        return max((fix.error + 1 for fix in self.fixes), default=0) + max([0, *bends])


def _between(one: Fix, other: Fix, time: int) -> int:
    return one.offset + (other.offset - one.offset) * (time - one.time) // (other.time - one.time)


def fit_clocks(rounds: Sequence[Round]) -> dict[int, Clock]:
    """By rank, from sorted rounds. A rank with no chain of partners to rank 0 is left out."""
    clocks = {0: Clock()} if rounds else {}
    for rank, group in groupby(rounds, lambda one: one.rank):
        own = list(group)
        if (partner := clocks.get(own[0].partner)) is not None:
            fixes = {one.sent: _fix(one, partner) for one in own}
            clocks[rank] = partner if own[0].shared else Clock(list(fixes.values()))
    return clocks


def _fix(one: Round, partner: Clock) -> Fix:
    middle = (one.sent + one.returned) // 2
    half_trip = math.ceil((one.returned - one.sent) / 2 * (1 + UNMEASURED_DRIFT)) + 1
    error = half_trip + partner.error_at(one.answered)
    return Fix(middle, middle - int(partner.corrected(np.array(one.answered))), error)
